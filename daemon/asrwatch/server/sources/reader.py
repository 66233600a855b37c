"""Moves a WebSocket's frames from aiohttp to the inbox as they are read, and limits how much is read.

Left to itself, aiohttp wakes a task for each read, and holds about a megabyte for each connection that
has to wait. This is the only place that knows of its queue, which is private.
"""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any, Literal

from aiohttp import ClientWebSocketResponse, WSMsgType, web

from asrwatch.server.inbox import ROOM, Inbox, Inlet

Socket = web.WebSocketResponse[Literal[False]] | ClientWebSocketResponse[Literal[False]]

_DATA = WSMsgType.TEXT, WSMsgType.BINARY
_OVERHEAD = 100  # bytes of memory for a frame, beyond its own
_MOST = 1_000_000  # bytes that a connection may have waiting
_SHARE = 8192  # the same, and what it may read at once, while the inbox is full

_BUFFER = memoryview(bytearray(262_144))  # for every connection, as each read is copied out at once
_SMALL_BUFFER = _BUFFER[:_SHARE]


class FrameReader(asyncio.BufferedProtocol):
    """Stands between the transport and aiohttp's protocol. The socket must not have `autoping`.

    `run` sleeps while data flows. It is woken by anything else, and by too much of that.
    A ping is answered once all that came before it has been fed, so a producer may take that as a receipt.
    """

    def __init__(self, socket: Socket, inbox: Inbox, inlet: Inlet[bytes]) -> None:
        self._socket, self._inbox, self._inlet = socket, inbox, inlet
        queue: Any = socket._reader
        self._queue, self._protocol = queue, queue._protocol
        self._sleep: asyncio.Future[None] | None = None
        self._ping: bytes | None = None  # the latest that is due its answer, which serves for earlier ones
        self._answering: asyncio.Task[None] | None = None

    async def run(self) -> tuple[WSMsgType, Any]:
        """Returns the type and data of the message that ends the connection."""
        if transport := self._transport:
            transport.set_protocol(self)
        try:
            while True:
                await self._take()
                if self._is_full():
                    await self._inlet.emptied()
                elif self._has_news() or not (transport := self._transport):
                    kind, data, _ = await self._socket.receive()
                    if kind in _DATA:
                        self._add([data])
                    elif kind is WSMsgType.PING:
                        self._inlet.then(partial(self._answer, data), _OVERHEAD + len(data))
                    elif kind is not WSMsgType.PONG:
                        return kind, data
                else:
                    self._sleep = asyncio.get_running_loop().create_future()
                    transport.resume_reading()
                    await self._sleep
        finally:
            self._sleep = None
            if transport := self._transport:
                transport.set_protocol(self._protocol)
                transport.resume_reading()

    def get_buffer(self, sizehint: int) -> memoryview:
        return _SMALL_BUFFER if self._inbox.size > ROOM else _BUFFER

    def buffer_updated(self, nbytes: int) -> None:
        self._protocol.data_received(_BUFFER[:nbytes].tobytes())
        if self._sleep:
            for _ in self._take().__await__():
                raise AssertionError("What is in the queue comes with no wait")
            if not (self._has_news() or self._is_full()):
                return
        if self._is_full() and (transport := self._transport):  # TLS would drop what a pause held at a close
            transport.pause_reading()
        self._wake()

    def connection_lost(self, exc: Exception | None) -> None:
        self._protocol.connection_lost(exc)
        self._wake()

    def eof_received(self) -> Any:
        return self._protocol.eof_received()

    def pause_writing(self) -> None:
        self._protocol.pause_writing()

    def resume_writing(self) -> None:
        self._protocol.resume_writing()

    @property
    def _transport(self) -> asyncio.Transport | None:
        transport = self._protocol.transport
        return transport if transport and not transport.is_closing() else None

    async def _take(self) -> None:
        """Takes the data frames at the head of the queue."""
        waiting, read, frames = self._queue._buffer, self._queue.read, []
        while waiting and waiting[0][0][0] in _DATA:
            frames.append((await read())[1])
        if frames:
            self._add(frames)

    def _answer(self, ping: bytes) -> None:
        async def answer() -> None:
            while (data := self._ping) is not None:
                self._ping = None
                await asyncio.sleep(0)  # rejections go first
                with suppress(ConnectionError):
                    await self._socket.pong(data)
            self._answering = None

        self._ping = ping
        self._answering = self._answering or asyncio.create_task(answer())

    def _add(self, frames: list[bytes]) -> None:
        self._inlet.add(frames, sum(map(len, frames)) + _OVERHEAD * len(frames))

    def _has_news(self) -> bool:
        return bool(self._queue._buffer or self._queue.is_eof())

    def _is_full(self) -> bool:
        return self._inlet.size > (_SHARE if self._inbox.size > ROOM else _MOST)

    def _wake(self) -> None:
        if self._sleep and not self._sleep.done():
            self._sleep.set_result(None)
        self._sleep = None
