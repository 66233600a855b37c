"""Shares the event loop between long work and everything else."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator

from asrwatch.core.slices import Slices, T

TURN = 0.005  # seconds


async def in_turns(work: Iterator[None], ready: Callable[[], Awaitable[None]] | None = None) -> float:
    """Does the work, and says how many seconds of the loop it took. It awaits `ready` after each yield."""
    spent, began = 0.0, time.perf_counter()
    for _ in work:
        if (turn := time.perf_counter() - began) > TURN:
            await asyncio.sleep(0)
            spent, began = spent + turn, time.perf_counter()
        if ready:
            await ready()
    return spent + time.perf_counter() - began


class Exclusive:
    """Work in slices on something that nothing else may change until the work is done."""

    def __init__(self) -> None:
        self.work: Iterator[None] | None = None
        self._done = asyncio.Event()

    async def free(self) -> None:
        while self.work:
            await self._done.wait()

    def finish(self) -> None:
        """Does the rest at once, for a caller that cannot wait."""
        for _ in self.work or ():
            pass

    async def run(self, work: Slices[T]) -> T:
        results: list[T] = []
        failures: list[Exception] = []

        def guarded() -> Iterator[None]:
            try:
                results.append((yield from work))
            except Exception as error:  # which is this caller's, whoever finishes the work
                failures.append(error)
            self.work = None
            self._done.set()

        await self.free()
        self._done.clear()
        self.work = mine = guarded()
        try:
            await in_turns(mine)
        finally:
            for _ in mine:  # if this was cancelled
                pass
        if failures:
            raise failures[0]
        return results[0]
