"""Turns what has changed into a commit's rows.

A record is written whole when it opens and when it closes. In between it gets amendments, which hold only
the part of its tally and of its changes that is new. Those of neighbouring sessions share a row of the
journal, on their shelf. Now and then a shelf is cleared, and its open records are written whole again.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace
from zstandard import ZstdCompressor

from asrwatch.core.health import OnError
from asrwatch.core.packing import Packed, compacted
from asrwatch.core.plugins import Plugins
from asrwatch.core.records import (
    SHELF,
    Amendment,
    Commit,
    PageRow,
    Record,
    SessionRecord,
    SessionRow,
    Stored,
    UtteranceRow,
)
from asrwatch.core.sessions import Session
from asrwatch.core.slices import Slices, in_parts
from asrwatch.core.utterances import Utterance

PAGE = 128  # changes

Changed: TypeAlias = Mapping[Session, set[Utterance]]

_SECONDS = 20  # a shelf is cleared after so long, or up to twice that, so that few fall due at once
_MOST_ROWS = 48  # on a shelf, all of which a reader goes through
_SLACK = 3000  # bytes by which an open record's tally may grow before it is compacted
_AT_ONCE = 200
_UNSTORABLE = TypeError, ValueError, OverflowError, RecursionError

_encode = msgspec.msgpack.Encoder().encode


class _Shelf(Struct):
    since: float
    rows: int = 0
    amended: set[Session] = field(default_factory=set)


class Scribe:
    def __init__(self, plugins: Plugins, blame: OnError) -> None:
        self._plugins, self._blame = plugins, blame
        self._compress = ZstdCompressor(level=1).compress  # to a quarter, as amendments are much alike
        self._shelves: dict[int, _Shelf] = {}  # those that hold anything
        self._due: set[int] = set()
        # What the commit at hand has yet to deal with:
        self._whole_sessions: list[Session] = []
        self._whole_utterances: list[tuple[int, Utterance]] = []
        self._swollen: list[tuple[Record, Stored]] = []

    def clear(self, shelves: Iterable[int] | None = None) -> None:
        """Has the next commit clear these shelves: by default, all that hold anything."""
        self._due.update(self._shelves if shelves is None else shelves)

    def write(self, changed: Changed, now: float, commit: Commit) -> Slices[None]:
        commit.cleared, self._due = self._due, set()
        by_shelf = defaultdict[int, dict[Session, set[Utterance]]](dict)
        for number, shelf in self._shelves.items():
            old = abs(now - shelf.since) >= _SECONDS + number % _SECONDS
            if old or shelf.rows >= _MOST_ROWS or number in commit.cleared:
                commit.cleared.add(number)
                by_shelf[number] = {session: set() for session in shelf.amended}
        for session, utterances in changed.items():
            by_shelf[session.record.serial // SHELF][session] = utterances
        for number, sessions in by_shelf.items():
            self._shelve(number, sessions, now, commit)
            yield
        yield from self._finish(commit)

    def _shelve(self, number: int, sessions: Changed, now: float, commit: Commit) -> None:
        """Amends what may be amended, and notes the rest."""
        shelf, amendments = self._shelves.pop(number, None) or _Shelf(now), list[Amendment]()
        for session, utterances in sessions.items():
            record, stored = session.record, session.stored
            if record.private:
                for utterance in utterances:
                    utterance.record.tally = b""  # which nothing will read
            if stored and number not in commit.cleared and _amendable(record, stored):
                gained = self._advance(record, stored)
                amendments.append(Amendment(record.serial, 0, replace(self._storable(record), tally=gained)))
                shelf.amended.add(session)
                for utterance in () if record.private else utterances:
                    self._amend(record.serial, utterance, amendments)
            else:
                shelf.amended.discard(session)
                self._whole_sessions.append(session)
                for utterance in () if record.private else utterances.union(session.open_utterances()):
                    self._whole_utterances.append((record.serial, utterance))
        if amendments:
            data = self._encoded(amendments, (it.record for it in amendments))
            commit.journal.append((number, self._compress(data)))
            shelf.rows += 1
        if shelf.amended:
            self._shelves[number] = shelf
        elif shelf.rows:
            commit.cleared.add(number)

    def _amend(self, serial: int, utterance: Utterance, amendments: list[Amendment]) -> None:
        record, stored = utterance.record, utterance.stored
        if stored and stored.heading == record.id and record.closed is None:
            gained, changes = self._advance(record, stored), record.changes[stored.changes :]
            amendments.append(
                Amendment(serial, record.number, replace(record, tally=gained, changes=changes))
            )
            stored.changes = len(record.changes)
        else:
            self._whole_utterances.append((serial, utterance))

    def _advance(self, record: Record, stored: Stored) -> Packed:
        """Starts a record's next version, and gives what its tally has gained since the last."""
        record.version += 1
        gained, stored.tally = record.tally[stored.tally :], len(record.tally)
        if stored.tally > stored.compact + _SLACK:
            self._swollen.append((record, stored))
        return gained

    def _finish(self, commit: Commit) -> Slices[None]:
        for swollen in in_parts(self._swollen, _AT_ONCE):
            _compact([record for record, _ in swollen])
            for record, stored in swollen:
                stored.tally = stored.compact = len(record.tally)
            yield
        for utterances in in_parts(self._whole_utterances, _AT_ONCE):
            _compact([utterance.record for _, utterance in utterances if utterance.record.version])
            for serial, utterance in utterances:
                self._write_utterance(serial, utterance, commit)
            yield
        for sessions in in_parts(self._whole_sessions, _AT_ONCE):
            _compact([session.record for session in sessions])
            for session in sessions:
                self._write_session(session, commit)
            yield
        self._swollen, self._whole_utterances, self._whole_sessions = [], [], []

    def _write_session(self, session: Session, commit: Commit) -> None:
        record = session.record
        record.version += 1
        size = len(record.tally)
        session.stored = Stored(record.labels, size, size) if record.finished is None else None
        stored = self._storable(record)
        commit.sessions.append(
            SessionRow(record.serial, record.id, record.finished, self._encoded(stored, [stored]))
        )
        if record.finished is not None and record.begun:
            commit.closed_sessions.append(stored)

    def _write_utterance(self, serial: int, utterance: Utterance, commit: Commit) -> None:
        record = utterance.record
        record.version += 1
        size = len(record.tally)
        utterance.stored = (
            Stored(record.id, size, size, len(record.changes)) if record.closed is None else None
        )
        if record.closed is not None and record.scored:
            commit.closed_utterances.append((serial, record))
        while len(record.changes) >= (utterance.pages + 1) * PAGE:
            changes = record.changes[utterance.pages * PAGE : (utterance.pages + 1) * PAGE]
            commit.pages.append(PageRow(serial, record.number, utterance.pages, _encode(changes)))
            utterance.pages += 1
        if utterance.pages:
            record = replace(record, changes=record.changes[utterance.pages * PAGE :])
        commit.utterances.append(
            UtteranceRow(serial, record.number, record.id, record.closed, self._encoded(record, [record]))
        )

    def _storable(self, record: SessionRecord[Packed]) -> SessionRecord[Packed]:
        if not record.private:
            return record
        metrics = self._plugins.metrics
        notes = {
            name: it for name, it in record.notes.items() if name in metrics and metrics[name].plain_notes
        }
        return replace(record, reference=None, waiting={}, notes=notes)

    def _encoded(self, data: object, records: Iterable[Record]) -> bytes:
        """Its bytes, less any note of the records in it that is not plain data."""
        try:
            return _encode(data)
        except _UNSTORABLE:
            for record in records:
                for metric, note in list(record.notes.items()):
                    try:
                        _encode(note)
                    except _UNSTORABLE as error:
                        self._blame(metric, error)
                        del record.notes[metric]
            return _encode(data)


def _amendable(record: SessionRecord[Packed], stored: Stored) -> bool:
    """Each amendment would repeat any reference, which may be long."""
    return (
        record.finished is None
        and stored.heading == record.labels
        and not (record.reference or record.waiting)
    )


def _compact(records: Sequence[Record]) -> None:
    for record, tally in zip(records, compacted([record.tally for record in records]), strict=True):
        record.tally = tally
