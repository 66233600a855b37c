"""Turns what has changed into a commit's rows.

A record is written whole when it opens and when it closes. In between it gets amendments, which hold only
the part of its tally and of its changes that is new. Those of neighbouring sessions share a row of the
journal, on their shelf. Now and then a shelf is cleared, and its open records are written whole again.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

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

_SECONDS = (
    10  # a shelf is cleared after so long, or up to twice that, so that they do not all fall due at once
)
_MOST_ROWS = 32  # on a shelf, all of which a reader goes through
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
        self._shelves: dict[int, _Shelf] = {}  # those that hold anything
        self._due: set[int] = set()

    def clear(self, shelves: Iterable[int] | None = None) -> None:
        """Has the next commit clear these shelves: by default, all that hold anything."""
        self._due.update(self._shelves if shelves is None else shelves)

    def write(self, changed: Mapping[Session, set[Utterance]], now: float, commit: Commit) -> Slices[None]:
        due, self._due = self._due, set()
        for number, shelf in self._shelves.items():
            if shelf.rows >= _MOST_ROWS or abs(now - shelf.since) >= _SECONDS + number % _SECONDS:
                due.add(number)
        behind = [
            session for number in due & self._shelves.keys() for session in self._shelves.pop(number).amended
        ]

        amendments = defaultdict[int, list[Amendment]](list)
        whole, whole_utterances = list[Session](), list[tuple[int, Utterance]]()
        for session, utterances in ({it: set[Utterance]() for it in behind} | dict(changed)).items():
            record, number = session.record, session.record.serial // SHELF
            amending = number not in due and record.finished is None
            if amending and session.stored and session.stored.heading == record.labels:
                amendments[number].append(self._amend_session(session, session.stored))
                (self._shelves.get(number) or self._shelves.setdefault(number, _Shelf(now))).amended.add(
                    session
                )
            else:
                whole.append(session)
                amending, utterances = False, utterances.union(session.open_utterances())
            for utterance in () if record.private else utterances:
                stored, own = utterance.stored, utterance.record
                if amending and stored and own.closed is None and stored.heading == own.id:
                    amendments[number].append(_amend_utterance(record.serial, utterance, stored))
                else:
                    whole_utterances.append((record.serial, utterance))
            yield

        for number, some in amendments.items():
            commit.journal.append((number, self._encoded(some, (it.record for it in some))))
            self._shelves[number].rows += 1
            yield
        for part in in_parts(whole_utterances, _AT_ONCE):
            _compact([utterance.record for _, utterance in part if utterance.record.version])
            for serial, utterance in part:
                self._write_utterance(serial, utterance, commit)
            yield
        for sessions in in_parts(whole, _AT_ONCE):
            _compact([session.record for session in sessions])
            for session in sessions:
                self._write_session(session, commit)
                if kept := self._shelves.get(number := session.record.serial // SHELF):
                    kept.amended.discard(session)
                    if not kept.amended:
                        due.add(number)
                        del self._shelves[number]
            yield
        commit.cleared = due

    def _amend_session(self, session: Session, stored: Stored) -> Amendment:
        record = session.record
        record.version += 1
        gained, stored.tally = record.tally[stored.tally :], len(record.tally)
        return Amendment(record.serial, 0, replace(self._storable(record), tally=gained))

    def _write_session(self, session: Session, commit: Commit) -> None:
        record = session.record
        record.version += 1
        session.stored = Stored(record.labels, len(record.tally)) if record.finished is None else None
        stored = self._storable(record)
        commit.sessions.append(
            SessionRow(record.serial, record.id, record.finished, self._encoded(stored, [stored]))
        )
        if record.finished is not None and record.begun:
            commit.closed_sessions.append(stored)

    def _write_utterance(self, serial: int, utterance: Utterance, commit: Commit) -> None:
        record = utterance.record
        record.version += 1
        utterance.stored = (
            Stored(record.id, len(record.tally), len(record.changes)) if record.closed is None else None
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


def _amend_utterance(serial: int, utterance: Utterance, stored: Stored) -> Amendment:
    record = utterance.record
    record.version += 1
    new = replace(record, tally=record.tally[stored.tally :], changes=record.changes[stored.changes :])
    stored.tally, stored.changes = len(record.tally), len(record.changes)
    return Amendment(serial, record.number, new)


def _compact(records: Sequence[Record]) -> None:
    for record, tally in zip(records, compacted([record.tally for record in records]), strict=True):
        record.tally = tally
