"""Reads one WebSocket, whichever side opened it."""

import uuid
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import partial

from aiohttp import WebSocketError, WSCloseCode, WSMsgType
from msgspec import Struct

from asrwatch.core.dialects.translator import Translator
from asrwatch.protocol import Origin, Rejection
from asrwatch.server.decoders import Events
from asrwatch.server.inbox import Inlet
from asrwatch.server.links import Link
from asrwatch.server.pipeline import Pipeline
from asrwatch.server.sources.reader import FrameReader, Socket

Tell = Callable[[list[Rejection]], None]


def refused_size(pipeline: Pipeline) -> int:
    """aiohttp's `max_msg_size` is the first size that it refuses."""
    return pipeline.limits.frame_bytes + 1


async def consume(
    socket: Socket,
    origin: Origin,
    dialect: str | None,
    pipeline: Pipeline,
    *,
    link: Link | None = None,
    tell: Tell = lambda rejections: None,
) -> None:
    """Feeds frames until the socket closes. Events with no session at all get one for the connection.

    `tell` gets the rejections, each with its place in its own frame.
    """
    own, code = f"connection-{uuid.uuid4().hex[:12]}", int(WSCloseCode.GOING_AWAY)
    with pipeline.decoders.connection(dialect, own) as translator:
        origin = origin if translator else Origin(origin.session or own, origin.labels)
        inlet = Inlet(pipeline.inbox, _Frames(pipeline, origin, translator, link, tell).feeding)
        try:
            kind, data = await FrameReader(socket, pipeline.inbox, inlet).run()
            if isinstance(data, WebSocketError) and data.code == WSCloseCode.MESSAGE_TOO_BIG:
                await pipeline.receive([pipeline.too_large], origin)
            if not pipeline.draining:
                code = (data or 1005) if kind is WSMsgType.CLOSE else 1006
        finally:
            await inlet.emptied()
            await pipeline.free()
            for last, _ in translator.close(code) if translator else ():
                pipeline.feed(last, origin)
            pipeline.end(own)


class _Frames(Struct):
    """What becomes of one connection's frames."""

    pipeline: Pipeline
    origin: Origin
    translator: Translator | None
    link: Link | None
    tell: Tell

    def feeding(self, frames: list[bytes], arrived: float) -> Iterator[None]:
        if self.link:
            self.link.heard = arrived
        if not self.translator and (events := self.pipeline.decoders.singles(frames)):
            return self.pipeline.inbox.feeding(events, self.origin, arrived, self._tell_singles)
        starts: list[int] = []
        return self.pipeline.inbox.feeding(
            self._events(frames, arrived, starts), self.origin, arrived, partial(self._tell_placed, starts)
        )

    def _events(self, frames: list[bytes], arrived: float, starts: list[int]) -> Events:
        """Notes in `starts` where each frame begins among the events."""
        count, translator, native = 0, self.translator, self.pipeline.decoders.native
        for frame in frames:
            starts.append(count)
            for event in translator.frame(frame, self.origin, arrived) if translator else native(frame):
                count += 1
                yield event

    def _tell_singles(self, rejections: list[Rejection]) -> None:
        self.tell([Rejection(it.error) for it in rejections])

    def _tell_placed(self, starts: list[int], rejections: list[Rejection]) -> None:
        self.tell(
            [Rejection(it.error, it.index - starts[bisect_right(starts, it.index) - 1]) for it in rejections]
        )
