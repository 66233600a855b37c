"""Producers that connect to the daemon: a WebSocket at `/ingest`, or `POST /api/events`."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Literal

from aiohttp import WSCloseCode, WSMsgType, web
from msgspec.json import encode

from asrwatch.core.plugins import Plugins
from asrwatch.protocol import Reference, Rejection
from asrwatch.server.decoders import Events
from asrwatch.server.http import json, too_many
from asrwatch.server.pipeline import Pipeline
from asrwatch.server.sources.connection import consume, refused_size
from asrwatch.server.sources.origins import origin_of

_UNREAD_BYTES = 16_384  # of error frames, beyond which a producer is taken not to read them
_MOST_UNTOLD = 1000
_DRAIN_SECONDS = 2


class _Socket(web.WebSocketResponse[Literal[False]]):
    """Names the limit when it closes for a frame's size."""

    def __init__(self, pipeline: Pipeline) -> None:
        # Compression would cost each connection 33 KB.
        # A close is answered only once the producer has been told of its last rejections.
        super().__init__(
            autoclose=False,
            autoping=False,
            compress=False,
            decode_text=False,
            max_msg_size=refused_size(pipeline),
        )
        self._too_large = pipeline.too_large.error.encode()

    async def close(self, *, code: int = WSCloseCode.OK, message: bytes = b"", drain: bool = True) -> bool:
        message = self._too_large if code == WSCloseCode.MESSAGE_TOO_BIG else message
        return await super().close(code=code, message=message, drain=drain)


class Push:
    def __init__(self, pipeline: Pipeline, plugins: Plugins) -> None:
        self._plugins = plugins
        self._pipeline = pipeline
        self._open: dict[_Socket, web.Request] = {}

    async def ingest(self, request: web.Request) -> web.StreamResponse:
        origin, dialect = origin_of(request.query), request.query.get("dialect")
        self._plugins.dialect(dialect)  # refused before the handshake
        if len(self._open) >= self._pipeline.limits.connections:
            return too_many(self._pipeline, "connections")
        socket = _Socket(self._pipeline)
        await socket.prepare(request)

        untold, telling = list[Rejection](), set[asyncio.Task[None]]()

        def tell(rejections: list[Rejection]) -> None:
            untold.extend(rejections[: _MOST_UNTOLD - len(untold)])
            if not telling:
                telling.add(asyncio.create_task(send()))

        async def send() -> None:
            while untold:
                rejection = untold.pop(0)
                if request.transport and request.transport.get_write_buffer_size() < _UNREAD_BYTES:
                    with suppress(ConnectionError):
                        await socket.send_frame(encode(rejection), WSMsgType.TEXT)
            telling.clear()

        self._open[socket] = request
        try:
            await consume(socket, origin, dialect, self._pipeline, tell=tell)
            await asyncio.gather(*telling)
        finally:
            del self._open[socket]
        return socket

    async def post(self, request: web.Request) -> web.Response:
        """Answers once the events are stored, so what it has accepted shows in the next query."""
        origin = origin_of(request.query)
        try:
            body = await request.read()
        except web.HTTPRequestEntityTooLarge:
            await self._pipeline.receive([self._pipeline.too_large], origin)
            return json({"error": self._pipeline.too_large.error}, 413)
        except (ConnectionError, web.RequestPayloadError):
            return json({"error": "The body is cut short, or not in its Content-Encoding"}, 400)
        decode = partial(self._pipeline.decoders.message, request.query.get("dialect"), body, origin)
        references: dict[int, Reference] = {}
        received, rejected, rejections = await self._pipeline.receive(_noting(decode, references), origin)
        stored = await self._pipeline.commit_soon()
        refused, unmatched = {rejection.index for rejection in rejections}, []
        for index, it in () if self._pipeline.forwarder else references.items():
            if index not in refused and self._pipeline.engine.is_unmatched(it, origin):
                unmatched.append(
                    {"index": index, "session": it.session or origin.session, "utterance": it.utterance}
                )
            if index % 100 == 99:
                await asyncio.sleep(0)
        # A client that saw a failure would send the good events again, so only a wholly bad batch fails.
        status = 400 if rejected and rejected == received else 200 if stored else 202
        answer = {"accepted": received - rejected, "rejected": rejected, "errors": rejections}
        return json(answer | ({"unmatched": unmatched} if unmatched else {}), status)

    def expel(self, admits: Callable[[web.Request], bool]) -> None:
        """Cuts off the producers whose token is no longer good."""
        for request in self._open.values():
            if request.transport and not admits(request):
                request.transport.abort()

    async def drain(self) -> None:
        """Asks each producer to close, and goes on reading what it had already sent."""
        self._pipeline.draining = True
        with suppress(TimeoutError):
            async with asyncio.timeout(_DRAIN_SECONDS):
                for socket in list(self._open):
                    with suppress(ConnectionError):
                        await socket.send_frame(WSCloseCode.GOING_AWAY.to_bytes(2), WSMsgType.CLOSE)
                while self._open:
                    await asyncio.sleep(0.01)
        for request in self._open.values():  # those that do not read must find out at their next send
            if request.transport:
                request.transport.abort()
        while self._open and self._pipeline.inbox.size:  # what was read from them is still scored
            await asyncio.sleep(0.01)


def _noting(decode: Callable[[], Events], references: dict[int, Reference]) -> Events:
    """Decodes nothing until the request's turn comes."""
    for index, event in enumerate(decode()):
        if type(event) is Reference:
            references[index] = event
        yield event
