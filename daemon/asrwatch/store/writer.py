"""Writes commits."""

import json
import sqlite3

from msgspec.msgpack import encode

from asrwatch.core.records import AlertRow, Commit, PageRow, SessionRow, UtteranceRow
from asrwatch.core.slices import finished
from asrwatch.store import periods
from asrwatch.store.entries import lot
from asrwatch.store.indexer import Indexer
from asrwatch.store.reader import NAMES
from asrwatch.store.statements import delete, insert


class Writer:
    def __init__(self, db: sqlite3.Connection, indexer: Indexer | None = None) -> None:
        self._db = db
        self._indexer = indexer
        self._named = 0
        self._clear()

    def write(self, commit: Commit) -> None:
        """Writes a commit in one transaction. At an `sqlite3.Error` it is kept, and goes in with the next."""
        if self._indexer:
            finished(self._indexer.noting(commit))
        self._tallies += [periods.row(periods.RECENT, time, part) for time, part in commit.tallies.items()]
        self._sessions.update((row.serial, row) for row in commit.sessions)
        self._utterances.update(((row.session, row.number), row) for row in commit.utterances)
        self._pages += commit.pages
        self._alerts.update((row.id, row) for row in commit.alerts)
        self._marks |= {f"position {name}": it for name, it in commit.positions.items()}
        if len(names := commit.names.listed[:]) > self._named:
            self._named, self._marks[NAMES] = len(names), encode(names)
        self._erased += commit.erased
        self._cleared |= commit.cleared
        self._journal[:] = [row for row in self._journal if row[0] not in commit.cleared] + commit.journal
        db, sessions, utterances = self._db, list(self._sessions.values()), list(self._utterances.values())
        with db:
            insert(db, "tallies", self._tallies)
            insert(db, "sessions", [(*row, lot(row.id)) for row in sessions], updating=("finished", "record"))
            insert(db, "utterances", utterances, updating=("id", "closed", "record"))
            insert(db, "pages", self._pages, updating=("changes",))
            insert(db, "alerts", list(self._alerts.values()), updating=("resolved", "record"))
            insert(db, "marks", list(self._marks.items()), updating=("value",))
            delete(db, "journal", "shelf", self._cleared)
            insert(db, "journal", self._journal)
            delete(db, "utterances", "session", self._erased)
            if self._indexer:
                self._indexer.store()
        self._clear()

    def _clear(self) -> None:
        if self._indexer:
            self._indexer.clear()
        self._tallies: list[tuple[int, int, bytes]] = []
        self._sessions: dict[int, SessionRow] = {}
        self._utterances: dict[tuple[int, int], UtteranceRow] = {}
        self._pages: list[PageRow] = []
        self._alerts: dict[int, AlertRow] = {}
        self._marks: dict[str, bytes] = {}
        self._erased: list[int] = []
        self._cleared: set[int] = set()
        self._journal: list[tuple[int, bytes]] = []

    def shed(self, reading: sqlite3.Connection) -> dict[int, int]:
        """Gives up the closed records that wait, but for those that must replace what the store has.

        Returns the serials of the sessions among those, each with its last stored utterance's number.
        """
        last = "SELECT coalesce(max(number), 0) FROM utterances WHERE session = serial"
        found = f"SELECT serial, ({last}) FROM sessions WHERE serial IN (SELECT value FROM json_each(?))"
        waiting = {*self._sessions, *(serial for serial, _ in self._utterances)}
        stored = dict(reading.execute(found, [json.dumps(list(waiting))]))
        self._sessions = {
            serial: row for serial, row in self._sessions.items() if row.finished is None or serial in stored
        }
        self._utterances = {
            key: row
            for key, row in self._utterances.items()
            if row.number <= stored.get(row.session, 0)
            or (row.closed is None and (row.session in self._sessions or row.session in stored))
        }
        self._pages = [row for row in self._pages if (row.session, row.number) in self._utterances]
        self._tallies = periods.by_minute(self._tallies)
        if self._indexer:
            self._indexer.clear()
        return stored
