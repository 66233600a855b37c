"""Runs the engine on the event loop, and commits once a tick.

Scoring and committing go in slices, so that requests are answered meanwhile. A source that can should
`await ready()` before it feeds, and so a busy daemon reads its sockets more slowly. For one that cannot,
`feed` finishes the work at once.
"""

import asyncio
import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import count, islice
from math import inf
from typing import TYPE_CHECKING

import msgspec

from asrwatch.client import partitions
from asrwatch.client.throttle import Throttle
from asrwatch.client.urls import scheme
from asrwatch.core.engine import Engine
from asrwatch.core.limits import Exceeded
from asrwatch.core.plugins import Plugins
from asrwatch.core.records import AlertRow, Commit
from asrwatch.core.slices import Slices, finished
from asrwatch.protocol import Alert, AsrwatchError, End, Event, Origin, Rejection
from asrwatch.server import garbage
from asrwatch.server.committer import Committer
from asrwatch.server.config import Config
from asrwatch.server.decoders import Decoders
from asrwatch.server.inbox import EVENTS_A_TURN, Inbox
from asrwatch.server.offloader import Offloader
from asrwatch.server.recorder import Recorder
from asrwatch.server.turns import Exclusive
from asrwatch.server.vitals import Vitals
from asrwatch.store.periods import HOUR, Periods

if TYPE_CHECKING:
    from asrwatch.server.forwarder import Forwarder

log = logging.getLogger("asrwatch")

TICK = 1.0  # seconds

_JUMP = 5  # seconds that the clock moves, beyond what has passed
_LAST_JOBS_SECONDS = 5  # for the metrics' deferred jobs, when stopping
_LOG_REJECTION_EVERY = 10  # seconds
_REJECTIONS_TOLD = 1000  # of one request; all are counted


class Pipeline:
    def __init__(
        self, config: Config, plugins: Plugins, store: Committer, forwarder: "Forwarder | None" = None
    ) -> None:
        now = time.time()
        self._config, self.limits, self.store, self.forwarder = config, config.limits, store, forwarder
        self.too_large = Rejection(str(Exceeded(self.limits, "frame_bytes", "bytes in a frame")))
        self.positions: dict[str, object] = {}  # of sources in their streams, for the next commit to store
        self._follows = any(scheme(source["url"]) in partitions.SCHEMES for source in config.sources)
        self._followed = 0  # the second to which the stream's clock has come
        self._second: int | None = None
        self._recorder = Recorder(config.record) if config.record else None
        self.decoders = Decoders(plugins, self.limits, self.feed)
        self.inbox = Inbox(self.ready, self.feed)
        self.windows = Periods(store.db).windows(now)
        self.vitals = Vitals(self.windows.total("1h", now), now)
        self.engine = Engine(
            plugins,
            normaliser=config.normaliser,
            archive=store.archive,
            now=now,
            inline=False,
            private=not config.keep_text_hours,
            limits=self.limits,
            known_labels=self.windows.total("all", now),
        )
        self.engine.normalisers.warm_up()
        self._exclusive = Exclusive()
        self._scoring = asyncio.Lock()
        self._one_request = asyncio.Lock()
        self.free = self._exclusive.free
        self._offloader = Offloader(self.engine.backlog, plugins.health, self.free)
        self._alerts: list[AlertRow] = []
        self._clock_offset = now - time.monotonic()
        self.next_commit: asyncio.Future[bool] = asyncio.Future()  # says whether it was stored
        self._wanted = asyncio.Event()
        self.draining = self.stopping = False
        self.warn = Throttle(log, seconds=_LOG_REJECTION_EVERY).warn

    async def ready(self, *, streamed: bool = False) -> None:
        """Waits until events may be fed with no stall."""
        if self.forwarder and not streamed:
            await self.forwarder.room()
        if self.engine.loaded or self._scoring.locked():
            async with self._scoring:
                if self.engine.loaded:
                    await self._score()
        elif self.engine.cooling:
            await self._exclusive.run(self.engine.stepping())
        if self._exclusive.work:
            await self.free()

    def feed(
        self,
        events: Iterable[Event | Rejection],
        origin: Origin,
        published: float | None = None,
        *,
        arrived: float | None = None,
    ) -> list[Rejection]:
        """Events from a stream count at the time when they were `published`."""
        self._exclusive.finish()
        now, events = published or arrived or time.time(), list(events)
        if published:
            self.follow(published)
        self._count_in(int(published) if published else None)
        if self.forwarder and not published:
            rejections = self.forwarder.take(events, origin)
            self.vitals.received += len(self.engine.feed(rejections, now, origin))
        else:
            self.vitals.received += len(events)
            rejections = self.engine.feed(events, now, origin, streamed=bool(published))
            if self._recorder:
                self._recorder.add(events, rejections, origin, now)
        if self.engine.ripe:
            self.hurry()
        if rejections:
            self.vitals.refused(rejections)
            self.warn("Rejected an event (more are counted, but not all logged): %s", rejections[0].error)
        return rejections

    async def receive(
        self, events: Iterable[Event | Rejection], origin: Origin
    ) -> tuple[int, int, list[Rejection]]:
        """Feeds a request of any size. Returns how many events it held, how many were bad, and why."""
        received, rejected, rejections = 0, 0, []
        events = iter(events)
        while True:
            async with self._one_request:  # or all that have come would take a turn before any probe
                await self.ready()
                turn = list(islice(events, EVENTS_A_TURN))
                refused = self.feed(turn, origin)
                await asyncio.sleep(0)
            rejections += [Rejection(one.error, one.index + received) for one in refused]
            del rejections[_REJECTIONS_TOLD:]
            received, rejected = received + len(turn), rejected + len(refused)
            if len(turn) < EVENTS_A_TURN:
                return received, rejected, rejections

    def follow(self, now: float) -> None:
        """Says that the stream has been read up to this time, by which its sessions idle out."""
        if int(now) != self._followed:
            self._exclusive.finish()
            self._followed = int(now)
            self.engine.expire(now - self._config.idle_seconds, now, streamed=True)
            self._count_in(self._second and int(now))

    def end(self, session: str) -> None:
        """Ends a session, if it is open, because the connection that stood for it has gone."""
        self._exclusive.finish()
        if self.forwarder:
            self.forwarder.end(session)
        elif self.engine.close(session, time.time()) and self._recorder:
            self._recorder.add([End()], [], Origin(session), time.time())

    def limits_met(self) -> dict[str, int]:
        """How often each limit has been met since the start."""
        met = {**self.vitals.limits_met, **self.engine.limits_met, "unstored_events": self.store.given_up}
        return {name: met.get(name, 0) for name in self.limits.__struct_fields__}

    def keep(self, alert: Alert) -> None:
        """Has the next commit store an alert."""
        self._alerts.append(AlertRow(alert.id, alert.resolved, msgspec.msgpack.encode(alert)))

    def hurry(self) -> None:
        """Commits before the tick, as when a source waits to acknowledge."""
        self._wanted.set()

    async def commit_soon(self) -> bool:
        """Waits until all that was fed so far has been scored. True if it is also stored."""
        self.hurry()
        return await asyncio.shield(self.next_commit)

    async def run(self) -> None:
        """Commits until `stop`, and once more after it."""
        feeding, tick = asyncio.create_task(self.inbox.run()), time.monotonic() + TICK
        ticks = count(1)
        while not self.stopping:
            with suppress(TimeoutError):
                async with asyncio.timeout(tick - time.monotonic()):
                    await self._wanted.wait()
            if due := time.monotonic() >= tick:
                tick = time.monotonic() + TICK
                await self.free()
                self._keep_time(time.time())
            await self._commit()
            if due:
                garbage.collect(next(ticks))
                await self.store.tidy(self._follow_clock())
        feeding.cancel()
        self.decoders.tick(silent_since=time.time())  # a dialect's state is not stored, so take what it holds
        await self._score(_LAST_JOBS_SECONDS)
        self.engine.wind_up()
        await self._commit()
        if self.store.problem:
            raise AsrwatchError(
                f"Stopped with {self.store.unstored} scored events not stored: {self.store.problem}"
            )
        if self.forwarder and not await self.forwarder.flush(_LAST_JOBS_SECONDS):
            raise AsrwatchError(f"Stopped with {self.forwarder.pending} events not forwarded to NATS")

    def stop(self) -> None:
        self.stopping = True
        self.hurry()

    def _keep_time(self, now: float) -> None:
        self._follow_clock()
        idle = self._config.idle_seconds
        # Frames that wait in the inbox may be all that a session has sent lately.
        silent_since = min(now, self.inbox.waiting_since) - idle
        self.decoders.tick(silent_since if now - self.vitals.resumed > idle else -inf)
        self.engine.expire(silent_since, now)
        if self._config.keep_text_hours and not self.store.retention.is_held(now):
            self.engine.forget(now - max(self._config.keep_text_hours * HOUR, idle), now)
        if not self._follows:  # for what is left from when it did
            self.follow(now)

    def _follow_clock(self) -> float:
        """The time. A jump of the clock is no silence, and ages nothing in the store."""
        now = time.time()
        jump, self._clock_offset = now - time.monotonic() - self._clock_offset, now - time.monotonic()
        if abs(jump) > _JUMP:
            log.warning("The clock jumped by %+.0f s", jump)
            self.engine.excuse(now)
            self.vitals.resume(now)
            self.store.retention.hold(now)
        return now

    def _count_in(self, second: int | None) -> None:
        """What is fed next counts in this second of the stream's, or else when it is committed."""
        if second != self._second:
            finished(self.engine.counting(time.time(), self._second))
            self._second = second

    async def _commit(self) -> None:
        self._wanted.clear()
        done, self.next_commit = self.next_commit, asyncio.Future()
        forwarded = not self.forwarder or await self.forwarder.flush(TICK)
        async with self._scoring:
            await self._score()
            commit, received, recorded = await self._exclusive.run(self._cutting())
        stored = await self.store.write(commit, partial(self._record, recorded))
        now = time.time()
        for second, tallies in commit.tallies.items():  # only now, so that what a reader has seen is stored
            self.windows.add(second, tallies, now)
        self.vitals.publish(commit, received, now)
        done.set_result(forwarded and stored)
        if stored:
            await self._exclusive.run(self.engine.releasing())
        elif (outdated := self.store.shed()) is not None:
            await self._exclusive.run(self.engine.releasing(keeping=outdated))

    async def _score(self, patience: float | None = None) -> None:
        """Sources wait for the quick deferred jobs too, as a busy loop would starve their threads."""
        await self._exclusive.run(self.engine.scoring())
        await self._offloader.catch_up(patience)

    def _record(self, lines: bytes) -> None:
        if self._recorder and lines:
            self._recorder.write(lines)

    def _cutting(self) -> Slices[tuple[Commit, int, bytes]]:
        """A commit, how many events had been fed, and their recording. Nothing is fed between the three."""
        commit = yield from self.engine.flushing(time.time(), self._second)
        yield from self.store.indexer.noting(commit)
        commit.positions = {name: msgspec.msgpack.encode(it) for name, it in self.positions.items()}
        self.positions.clear()
        commit.alerts, self._alerts = self._alerts, []
        return commit, self.vitals.received, self._recorder.take() if self._recorder else b""
