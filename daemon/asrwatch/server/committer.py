"""Takes commits to the store in a thread, and holds what it can while the store cannot be written."""

import asyncio
import logging
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from asrwatch.client.throttle import Throttle
from asrwatch.core.plugins import Plugins
from asrwatch.core.records import Commit
from asrwatch.server.config import Config
from asrwatch.store.database import DataFolder
from asrwatch.store.indexer import Indexer
from asrwatch.store.periods import DAY, HOUR
from asrwatch.store.reader import PackedReader
from asrwatch.store.retention import Policy, Retention
from asrwatch.store.writer import Writer

log = logging.getLogger("asrwatch")


class Committer:
    def __init__(self, config: Config, plugins: Plugins, folder: DataFolder) -> None:
        self.db, self._writing = folder.connect(), folder.connect()  # the first is for the event loop
        self.archive = PackedReader(self.db)
        room, sample = config.max_store_gb * 1e9, config.sample_percent / 100
        policy = Policy(config.keep_text_hours * HOUR, config.keep_scores_days * DAY, room, sample)
        self.retention = Retention(self._writing, policy)
        self.indexer = Indexer(self._writing, plugins, most_bytes=room)
        self._writer = Writer(self._writing, self.indexer)
        self._thread = ThreadPoolExecutor(1, "store")
        self._warn = Throttle(log, seconds=60).warn
        self._most_unstored = config.limits.unstored_events
        self.problem: str | None = None
        self.unstored = 0  # events
        self.given_up = 0  # events whose scores wait to be stored, or have been, but not their text
        self._with_text = 0  # of the unstored

    async def write(self, commit: Commit, before: Callable[[], None]) -> bool:
        """Whether all is stored. `before` is called in the thread."""
        events = sum(it.counts.get("events", 0) for part in commit.tallies.values() for it in part.values())
        self.unstored, self._with_text = self.unstored + events, self._with_text + events

        def write() -> None:
            before()
            self._writer.write(commit)

        try:
            await asyncio.get_running_loop().run_in_executor(self._thread, write)
        except sqlite3.Error as error:
            if not self.problem:
                log.error("The store cannot be written, so commits wait in memory: %s", error)
            self.problem = str(error)
        else:
            if self.problem:
                log.info("The store is written again, with the commits that waited")
            self.problem, self.unstored, self._with_text = None, 0, 0
        return not self.problem

    def shed(self) -> dict[int, int] | None:
        """If too much waits, gives up its closed text, and returns what `Writer.shed` does."""
        if self._with_text <= self._most_unstored:
            return None
        self._warn("Text that could not be stored is given up (`limits.unstored_events`). Scores are kept.")
        self.given_up, self._with_text = self.given_up + self._with_text, 0
        return self._writer.shed(self.db)

    async def tidy(self, now: float) -> None:
        await self._upkeep(partial(self.retention.enforce, now))

    async def scrub(self) -> bool:
        """True once what was deleted is gone from the disk too."""
        self.retention.unscrubbed = True
        await self._upkeep(self.retention.scrub)
        return not self.retention.unscrubbed

    def close(self) -> None:
        self._thread.shutdown()
        self.db.close()
        self._writing.close()

    async def _upkeep(self, work: Callable[[], None]) -> None:
        try:
            await asyncio.get_running_loop().run_in_executor(self._thread, work)
        except sqlite3.Error as error:
            self._warn("Old data could not be deleted, and that will be tried again: %s", error)
