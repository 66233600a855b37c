"""The reader, on real sockets. These fail if aiohttp's private queue changes."""

import asyncio
import ssl
from collections import defaultdict
from contextlib import asynccontextmanager
from unittest.mock import patch

import pytest
import trustme
import uvloop
from aiohttp import WSMsgType, web
from websockets.asyncio.client import connect

from asrwatch.server.inbox import ROOM, Inbox, Inlet
from asrwatch.server.sources.reader import FrameReader


class Host:
    """Notes each connection's frames, but only while `free` is set."""

    def __init__(self):
        self.free = asyncio.Event()
        self.inbox = Inbox(self.free.wait, None)
        self.frames, self.ends, self.sockets = defaultdict(list), asyncio.Queue(), []

    async def handle(self, request):
        def feeding(frames, arrived):
            self.frames[request.path] += frames
            yield

        socket = web.WebSocketResponse(autoping=False, compress=False, decode_text=False)
        await socket.prepare(request)
        self.sockets.append(socket)
        inlet = Inlet(self.inbox, feeding)
        end = await FrameReader(socket, self.inbox, inlet).run()
        await inlet.emptied()
        self.ends.put_nowait(end)
        return socket


@asynccontextmanager
async def hosting(*, tls=False):
    host, app, ours, theirs = Host(), web.Application(), None, None
    if tls:
        ours, theirs = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), ssl.create_default_context()
        (authority := trustme.CA()).configure_trust(theirs)
        authority.issue_cert("127.0.0.1").configure_cert(ours)
    app.router.add_get("/{name}", host.handle)
    await (runner := web.AppRunner(app, shutdown_timeout=0.1)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=ours).start()
    url, serving = (
        f"ws{'s' * tls}://127.0.0.1:{runner.addresses[0][1]}",
        asyncio.create_task(host.inbox.run()),
    )
    try:
        async with asyncio.timeout(60):
            yield host, lambda path: connect(url + path, ssl=theirs, close_timeout=60, proxy=None)
    finally:
        serving.cancel()
        await runner.cleanup()


@pytest.mark.parametrize("tls", [False, True])
@pytest.mark.parametrize("run", [uvloop.run, asyncio.run])
def test_frames_keep_their_order_among_pings_fragments_and_a_close(run, tls):
    async def check():
        async with hosting(tls=tls) as (host, dial):
            host.free.set()
            frames, pongs = [b"%d" % n * (1 if n % 900 else 200_000) for n in range(5000)], []
            async with dial("/a") as socket:
                for n, frame in enumerate(frames):
                    await socket.send(frame if n % 7 else [frame[:1], frame[1:]], text=bool(n % 2))
                    if n % 100 == 0:
                        pongs.append(await socket.ping())
                        await socket.pong()
                await asyncio.gather(*pongs)
                await socket.close(4000)
            assert await host.ends.get() == (WSMsgType.CLOSE, 4000)
            assert host.frames["/a"] == frames

    run(check())


def test_a_ping_is_answered_only_once_all_before_it_is_fed():
    async def check():
        async with hosting() as (host, dial), dial("/a") as socket:
            await socket.send(b"before")
            pong = await socket.ping()
            await socket.send(b"after")
            while host.inbox.size < 300:
                await asyncio.sleep(0.01)
            assert not pong.done()
            host.free.set()
            await pong
            assert host.frames["/a"][0] == b"before"

    uvloop.run(check())


def test_what_came_before_a_lost_connection_is_kept():
    async def check():
        async with hosting() as (host, dial):
            socket = await dial("/a")
            await socket.send(b"last")
            while not host.inbox.size:
                await asyncio.sleep(0.01)
            socket.transport.abort()
            host.free.set()
            assert (await host.ends.get())[0] is WSMsgType.CLOSED
            assert host.frames["/a"] == [b"last"]

    uvloop.run(check())


@pytest.mark.parametrize("tls", [False, True])
def test_many_connections_together_hold_little_more_than_the_room_and_lose_nothing(tls):
    frames, connections = [b"%1000d" % n for n in range(500)], 40

    async def send(socket):
        for frame in frames:
            await socket.send(frame)
        await socket.close()

    async def check():
        async with hosting(tls=tls) as (host, dial):
            sockets = [await dial(f"/{n}") for n in range(connections)]
            sending, before = asyncio.gather(*map(send, sockets)), 0
            while not ROOM < host.inbox.size == before:
                before = host.inbox.size
                await asyncio.sleep(0.1)
            assert host.inbox.size < 1.3 * ROOM
            assert sum(len(socket._reader._buffer) for socket in host.sockets) <= connections  # their closes
            host.free.set()
            await sending
            for _ in sockets:
                await host.ends.get()
            assert list(host.frames.values()) == [frames] * connections
            assert host.inbox.size == 0

    uvloop.run(check())


def test_frames_that_have_to_wait_keep_their_own_times_of_arrival():
    async def check():
        inbox, fed = Inbox(None, None), []

        def feeding(frames, arrived):
            fed.append((frames, arrived))
            yield

        inlet = Inlet(inbox, feeding)
        with patch("time.time", side_effect=[10, 10.001, 10.2]):
            for frame in "abc":
                inlet.add([frame], 1)
        inlet.shrink()
        assert fed == [(["a", "b"], 10), (["c"], 10.2)]

    asyncio.run(check())
