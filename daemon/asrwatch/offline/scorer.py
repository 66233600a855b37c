"""Drives the daemon's own engine and store over recorded events."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from asrwatch.core.engine import Engine
from asrwatch.core.lifecycle import Lifecycle
from asrwatch.core.normalising import DEFAULT, Choice
from asrwatch.core.plugins import Plugins
from asrwatch.core.tallies import ByLabels
from asrwatch.offline import recordings
from asrwatch.offline.text_formats import Item
from asrwatch.protocol import Event, Origin, Reference, Rejection
from asrwatch.store import database
from asrwatch.store.reader import PackedReader, Reader
from asrwatch.store.writer import Writer

_EVENTS_A_COMMIT = 20_000


class Scorer:
    """Feed it, `finish`, then read. What is closed moves to a scratch store, which keeps memory small."""

    def __init__(
        self,
        plugins: Plugins,
        *,
        normaliser: Choice = DEFAULT,
        idle_seconds: float = 60,
        lifecycle: type[Lifecycle] = Lifecycle,
        finals_only: bool = False,
    ) -> None:
        """With `finals_only` no utterance is ever left open, so sessions may idle out at each commit."""
        self._finals_only = finals_only
        self.plugins = plugins
        self._db = database.scratch()
        self.reader, self._writer = Reader(self._db), Writer(self._db)
        self._engine = Engine(
            plugins, normaliser=normaliser, archive=PackedReader(self._db), lifecycle=lifecycle
        )
        self.totals = ByLabels()
        self._uncommitted = 0
        self._idle_seconds, self._now = idle_seconds, 0.0

    def feed(self, event: Event | Rejection, origin: Origin) -> list[Rejection]:
        return [Rejection(error) for _, error in self.feed_all([(0, event)], origin, restart=False)]

    def feed_file(self, path: str, dialect: str | None, *, default_session: str) -> Iterator[tuple[int, str]]:
        """Scores a recording, as `feed_all` does."""
        events = recordings.events(path, self.plugins, dialect, default_session=default_session)
        return self.feed_all(events, Origin(default_session))

    def feed_all(
        self, items: Iterable[Item], origin: Origin, *, restart: bool = True
    ) -> Iterator[tuple[int, str]]:
        """Scores events as it is iterated. Yields the line and the cause of each rejection.

        An event that says when it `arrived` moves the clock, as it did for the daemon that recorded it.
        """
        self._now = 0.0 if restart else self._now
        for now, run in groupby(items, lambda item: getattr(item[1], "arrived", None)):
            if now is not None and now >= self._now + 1:
                self._now = now
                self._engine.expire(now - self._idle_seconds, now)
            while True:
                lines: list[int] = []
                for rejection in self._engine.feed(self._until_a_commit(run, lines), now, origin):
                    yield lines[rejection.index], rejection.error
                if self._uncommitted < _EVENTS_A_COMMIT:
                    break
                self.commit()

    def finish(self) -> None:
        """Closes the sessions that had no `end`, as idling out would."""
        self._engine.expire()
        self.commit()

    def close(self) -> None:
        self._db.close()

    def commit(self) -> None:
        """Brings `reader` and `totals` up to date."""
        if self._finals_only:
            self._engine.expire()
        commit = self._engine.flush()
        for tallies in commit.tallies.values():
            self.totals.merge(tallies.items())
        self._writer.write(commit)
        self._engine.release()
        self._uncommitted = 0

    def _until_a_commit(self, items: Iterator[Item], lines: list[int]) -> Iterator[Event | Rejection]:
        for line, event in items:
            lines.append(line)
            # A session's reference brings the whole session back into memory.
            self._uncommitted += 100 if type(event) is Reference and event.utterance is None else 1
            yield event
            if self._uncommitted >= _EVENTS_A_COMMIT:
                return
