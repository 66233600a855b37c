"""What has been read from sockets, and waits for its turn with the engine.

Taking all that a connection has sent in one go costs far less than a frame at a time, and taking the
connections in turn keeps one from holding up the rest.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable, Generator, Iterator
from itertools import islice
from math import inf
from typing import Any, Generic, TypeVar

from msgspec import Struct

from asrwatch.protocol import Origin, Rejection
from asrwatch.server.decoders import Events
from asrwatch.server.turns import in_turns

log = logging.getLogger("asrwatch")

T = TypeVar("T")

EVENTS_A_TURN = 1000  # of one connection or request, before the others get theirs
ROOM = 20_000_000  # bytes, or about a second of what the daemon can take

_BYTES_A_TURN = 200_000
_BATCH = 65_536  # bytes, past which what comes next starts another
_TOGETHER = 0.005  # seconds within which items count as having arrived at once


class Inbox:
    def __init__(self, ready: Callable[[], Awaitable[None]], feed: Callable[..., list[Rejection]]) -> None:
        """The pipeline's methods."""
        self._ready, self._feed = ready, feed
        self._queue: deque[Inlet[Any]] = deque()
        self._entered = asyncio.Event()
        self.size = 0

    @property
    def waiting_since(self) -> float:
        return min((it.waiting_since for it in self._queue), default=inf)

    def enter(self, inlet: "Inlet[Any]") -> None:
        if not self._queue:
            self._entered.set()
        self._queue.append(inlet)

    async def run(self) -> None:
        while True:
            await self._entered.wait()
            await in_turns(self._serving(), self._ready)
            self._entered.clear()

    def feeding(
        self,
        events: Events,
        origin: Origin,
        arrived: float,
        tell: Callable[[list[Rejection]], None] | None = None,
    ) -> Generator[None, None, int]:
        """Yields after each whole turn, and returns how many events there were."""
        events, fed = iter(events), 0
        while True:
            turn = []
            try:
                turn = list(islice(events, EVENTS_A_TURN))
                if (rejections := self._feed(turn, origin, arrived=arrived)) and tell:
                    tell([Rejection(it.error, fed + it.index) for it in rejections])
            except Exception as error:  # its message might quote a transcript
                log.error("Some frames could not be scored: %s", type(error).__name__, stack_info=True)
            fed += len(turn)
            if len(turn) < EVENTS_A_TURN:
                return fed
            yield

    def _serving(self) -> Iterator[None]:
        while self._queue:
            yield
            if (inlet := self._queue.popleft()).take_turn():
                self._queue.append(inlet)


class _Batch(Struct, Generic[T]):
    items: list[T]
    size: int
    arrived: float
    then: Callable[[], None] | None = None  # is called once they have been fed


class Inlet(Generic[T]):
    """One connection's frames or messages, in order."""

    def __init__(self, inbox: Inbox, feeding: Callable[[list[T], float], Iterator[None]]) -> None:
        """`feeding` feeds those that arrived from a time on, and yields between its turns."""
        self._inbox, self._feeding = inbox, feeding
        self._batches: list[_Batch[T]] = []
        self._work: Iterator[None] | None = None  # on the first of those
        self._queued = False
        self._emptied: asyncio.Event | None = None
        self.size = 0

    @property
    def waiting_since(self) -> float:
        return self._batches[0].arrived if self._batches else inf

    def add(self, items: list[T], size: int) -> None:
        """`size` is the memory that they take."""
        self.size += size
        self._inbox.size += size
        last, now = self._batches[-1] if len(self._batches) > bool(self._work) else None, time.time()
        if last and not last.then and last.size < _BATCH and now - last.arrived < _TOGETHER:
            last.items += items
            last.size += size
        else:
            self._batches.append(_Batch(items, size, now))
        if not self._queued:
            self._queued = True
            self._inbox.enter(self)

    def then(self, call: Callable[[], None], size: int) -> None:
        """Calls that when all that was added so far has been fed."""
        self.add([], size)
        self._batches[-1].then = call

    async def emptied(self) -> None:
        if self._queued:
            self._emptied = asyncio.Event()
            await self._emptied.wait()

    def shrink(self, size: int = 0) -> None:
        """Feeds out of turn, until no more than that waits."""
        while self.size > size:
            self._step()

    def take_turn(self) -> bool:
        """Whether it needs another."""
        enough = self.size - _BYTES_A_TURN
        while self._batches and self.size > enough:
            self._step()
            if self._work:
                break
        self._queued = bool(self._batches)
        if self._emptied and not self._queued:
            self._emptied.set()
            self._emptied = None
        return self._queued

    def _step(self) -> None:
        batch = self._batches[0]
        self._work = self._work or (self._feeding(batch.items, batch.arrived) if batch.items else None)
        for _ in self._work or ():
            return
        self._work = None
        del self._batches[0]
        self.size -= batch.size
        self._inbox.size -= batch.size
        if batch.then:
            batch.then()
