"""Answers the API's queries from the store. Each method blocks, and raises `AsrwatchError` for a bad one."""

import sqlite3
from collections.abc import Iterator
from itertools import islice
from typing import Any

from asrwatch.core import reports
from asrwatch.core.normalising import Choice, Normalisers
from asrwatch.core.plugins import Plugins, choose
from asrwatch.core.records import UtteranceRecord
from asrwatch.core.references import stored_comparison
from asrwatch.core.tallies import matches
from asrwatch.core.tokens import Vocabulary
from asrwatch.core.utterances import Utterance
from asrwatch.protocol import AsrwatchError, Scores
from asrwatch.server.queries.parameters import Parameters, place
from asrwatch.server.queries.series import Series, series
from asrwatch.store.entries import LOT
from asrwatch.store.indexer import Kind
from asrwatch.store.periods import Periods
from asrwatch.store.ranking import Order, Ranking
from asrwatch.store.reader import Reader
from asrwatch.views import edits
from asrwatch.views.utterances import Replayed, key, listed, replayed

_LONGEST_LIST = 1000
_EDITS_LISTED = 25
_USUALLY_READ, _MOST_READ = 300, 50_000  # utterances, for their edits


class Answers:
    def __init__(self, db: sqlite3.Connection, plugins: Plugins, normaliser: Choice) -> None:
        self.db = db
        self._reader, self._periods = Reader(db), Periods(db)
        self._plugins = plugins
        self._normalisers = Normalisers(normaliser, plugins.normalisers)

    def scores(self, given: Parameters) -> Scores:
        by, period = given.names("by"), given.period("5m")
        scores = reports.pooled_scores(self._periods.between(*period, given.labels()), self._plugins, by)
        scores.window, scores.time = given.window, round(given.now, 3)
        scores.normaliser = self._normalisers.used
        return scores

    def series(self, given: Parameters) -> Series:
        names = given.names("metrics") or list(self._plugins.scores)
        for name in names:
            choose("metric", name, self._plugins.scores)
        start, end = given.period("1h")
        if start <= 0:
            start = min(self._periods.earliest() or end, end - 3600)
        return series(
            self._periods,
            self._plugins,
            names,
            (start, min(end, given.now + 1)),
            given.names("by"),
            given.labels(),
        )

    def sessions(self, given: Parameters) -> dict[str, Any]:
        if worst := given.take("worst"):
            if given.take("state") not in (None, "", "closed"):
                raise AsrwatchError("`worst` lists closed sessions, so there is no `state`")
            return self._ranked_sessions(self._worst(worst), given, given.limit(20, _LONGEST_LIST))
        id, state, limit = given.take("session"), given.take("state") or None, given.limit(100, _LONGEST_LIST)
        if state:
            choose("state", state, dict.fromkeys(("open", "idle", "ended", "closed")))
        if state == "closed" and id is None:
            return self._ranked_sessions(Order(), given, limit)
        records = islice(self._reader.newest_sessions(id, state, given.labels()), limit)
        return {"sessions": [reports.session_scores(record, self._plugins) for record in records]}

    def sample(self, given: Parameters) -> dict[str, Any]:
        return self._ranked_sessions(Order(LOT, best=1), given, given.limit(20, _LONGEST_LIST))

    def utterances(self, given: Parameters) -> dict[str, Any]:
        limit, worst = given.limit(50, _LONGEST_LIST), given.take("worst")
        if (id := given.take("session")) is not None:
            if worst:
                raise AsrwatchError("Give `session` or `worst`, but not both")
            found = list(islice(self._of_session(id, given), limit))
        else:
            found = self._ranked("utterance", self._worst(worst) if worst else Order(), given, limit)
        name = self._reader.session_id
        return {"utterances": [listed(serial, name(serial), it, self._plugins) for serial, it in found]}

    def utterance(self, given: Parameters) -> Replayed | None:
        serial, number = place(given.take("key") or "")
        if record := self._reader.numbered_utterance(serial, number):
            return replayed(serial, self._reader.session_id(serial), record, self._plugins, self._normalisers)
        return None

    def revisions(self, given: Parameters) -> dict[str, Any]:
        latest, vocabulary = (
            self._ranked("utterance", Order(), given, given.limit(_USUALLY_READ, _MOST_READ)),
            Vocabulary(),
        )
        found = (
            (key(serial, record), edits.revisions(Utterance(record, "", {}, vocabulary)))
            for serial, record in latest
        )
        return {"utterances": len(latest), "edits": edits.commonest(found, vocabulary, _EDITS_LISTED)}

    def confusions(self, given: Parameters) -> dict[str, Any]:
        order, vocabulary = Order("utterance_error_rate", newest=True), Vocabulary()
        found = [
            (key(serial, record), list(edits.confusions(comparison)))
            for serial, record in self._ranked(
                "utterance", order, given, given.limit(_USUALLY_READ, _MOST_READ)
            )
            if (comparison := stored_comparison("", record, self._normalisers, vocabulary))
            and record.verdicts["reference"].pooled
        ]
        return {"utterances": len(found), "edits": edits.commonest(found, vocabulary, _EDITS_LISTED)}

    def _worst(self, name: str) -> Order:
        return Order(name, choose("metric", name, self._plugins.scores).best)

    def _ranked(self, kind: Kind, order: Order, given: Parameters, limit: int) -> list[tuple[int, Any]]:
        return Ranking(self.db, self._plugins, kind, order, given.period("all"), given.labels()).first(limit)

    def _ranked_sessions(self, order: Order, given: Parameters, limit: int) -> dict[str, Any]:
        found = self._ranked("session", order, given, limit)
        return {"sessions": [reports.session_scores(record, self._plugins) for _, record in found]}

    def _of_session(self, id: str, given: Parameters) -> Iterator[tuple[int, UtteranceRecord]]:
        wanted = given.labels()
        for session in self._reader.newest_sessions(id, None, {}):
            for record in self._reader.newest_utterances(session.serial):
                if record.scored and matches(record.labels or session.labels, wanted):
                    yield session.serial, record
