"""The engine on a real store, with a clock that the test sets."""

import json
from functools import cache

import msgspec

from asrwatch.api import hookimpl, load_plugins
from asrwatch.core import reports
from asrwatch.core.engine import Engine
from asrwatch.protocol import Framing, Origin
from asrwatch.store import database
from asrwatch.store.indexer import Indexer
from asrwatch.store.periods import Periods
from asrwatch.store.reader import PackedReader, Reader
from asrwatch.store.retention import Policy, Retention
from asrwatch.store.writer import Writer

START = 1_800_000_000  # a whole hour

built_in = cache(load_plugins)


class Bench:
    def __init__(self, plugins=None, *, live=False, db=None, normaliser="basic", **engine):
        self.plugins = plugins or built_in()
        self.framing = Framing(self.plugins.event_types)
        self.db = db or database.scratch()
        self.reader, self.writer = Reader(self.db), Writer(self.db, Indexer(self.db, self.plugins))
        self.periods = Periods(self.db)
        self.now, self.live, self.normaliser = START, live, normaliser
        self._engine = engine
        self.restart()

    def restart(self):
        """Loses all that is not committed, as a crash would."""
        self.engine = Engine(
            self.plugins,
            normaliser=self.normaliser,
            archive=PackedReader(self.db),
            now=self.now,
            **self._engine,
        )
        self.windows = self.periods.windows(self.now)

    def feed(self, *events, **origin):
        frame = self.framing.frame(json.dumps(events).encode())
        return self.engine.feed(frame, self.now if self.live else None, Origin(**origin))

    def commit(self):
        commit = self.engine.flush(self.now)
        for second, tallies in commit.tallies.items():
            self.windows.add(second, tallies, self.now)
        self.writer.write(commit)
        self.engine.release()
        return commit

    def retention(self, text_seconds=1e9, tally_seconds=1e9, most_bytes=1e12, sample=0.05):
        return Retention(self.db, Policy(text_seconds, tally_seconds, most_bytes, sample))

    def idle(self):
        self.engine.expire(now=self.now)

    def scores(self, *events, window="all", by=()):
        """Feeds events, commits, and reports as JSON would."""
        assert self.feed(*events) == []
        self.commit()
        pooled = reports.pooled_scores(self.windows.total(window, self.now), self.plugins, by)
        return msgspec.to_builtins(pooled)

    def utterances(self):
        self.commit()
        return [
            msgspec.to_builtins(reports.utterance_scores(session.id, record, self.plugins))
            for session in self.reader.sessions()
            for record in self.reader.utterances(session.serial)
            if record.scored
        ]


def score(*events, **settings):
    return Bench(load_plugins(settings=settings) if settings else None).scores(*events)


def plugins(*metrics, event_types=(), **settings):
    class Plugin:
        @hookimpl
        def asrwatch_metrics(self):
            return metrics

        @hookimpl
        def asrwatch_event_types(self):
            return event_types

    return load_plugins(extra=[Plugin()], settings=settings, disable=["confidence"])  # it defers jobs too
