"""Reads the records that were committed, with their amendments."""

import sqlite3
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any, Generic

from msgspec import Raw, Struct
from msgspec.msgpack import Decoder
from zstandard import decompress

from asrwatch.core.packing import Names, Packed
from asrwatch.core.records import SHELF, Change, Form, SessionRecord, UtteranceRecord
from asrwatch.core.tallies import Labels, Tally, matches
from asrwatch.protocol import Alert
from asrwatch.store.statements import mark, value

LAST_SERIAL = "serial"  # a mark, set before sessions are deleted
NAMES = "names"  # a mark: those in packed tallies


class _Heading(Struct):
    """The part of a session's record by which it is chosen, which is much quicker to decode."""

    state: str = "open"
    labels: Labels = ()


# Formats 1 and 2 did not pack tallies.
_SESSION, _UTTERANCE = Decoder(SessionRecord[Packed | Tally]), Decoder(UtteranceRecord[Packed | Tally])
_decode_heading = Decoder(_Heading).decode
_decode_page = Decoder(list[Change]).decode
_decode_amendments = Decoder(list[tuple[int, int, Raw]]).decode


class _Records(Generic[Form]):
    """If another connection writes meanwhile, read open records in a transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._shelf_rows: tuple[bytes, ...] = ()
        self._shelf: dict[tuple[int, int], list[Raw]] = {}

    def shelves(self) -> list[int]:
        return [shelf for [shelf] in self._db.execute("SELECT DISTINCT shelf FROM journal")]

    def identity(self) -> str:
        """A random name that the store keeps for life."""
        return str(self._db.execute("SELECT id FROM identity").fetchone()[0])

    def position(self, stream: str) -> bytes | None:
        found: bytes | None = value(self._db, "SELECT value FROM marks WHERE name = ?", f"position {stream}")
        return found

    def last_serial(self) -> int:
        """Also of the sessions that are gone, so that no key ever names another utterance."""
        [stored] = self._db.execute("SELECT coalesce(max(serial), 0) FROM sessions").fetchone()
        return max(int(stored), int(mark(self._db, LAST_SERIAL)))

    def open_sessions(self) -> Iterator[SessionRecord[Form]]:
        return self._sessions("WHERE finished IS NULL ORDER BY serial")

    def session(self, id: str) -> SessionRecord[Form] | None:
        return next(self._sessions("WHERE id = ? ORDER BY serial DESC", id), None)

    def numbered_session(self, serial: int) -> SessionRecord[Form] | None:
        return next(self._sessions("WHERE serial = ?", serial), None)

    def session_id(self, serial: int) -> str:
        return str(self._db.execute("SELECT id FROM sessions WHERE serial = ?", [serial]).fetchone()[0])

    def sessions_starting(self, start: str) -> Iterator[SessionRecord[Form]]:
        ranges = "(id >= ?1 || '/' AND id < ?1 || '0') OR (id >= ?1 || '@' AND id < ?1 || 'A')"
        return self._sessions(f"WHERE id = ?1 OR {ranges}", start)

    def sessions(self) -> Iterator[SessionRecord[Form]]:
        return self._sessions("ORDER BY serial")

    def closed_sessions(self) -> Iterator[SessionRecord[Form]]:
        return self._sessions("WHERE finished IS NOT NULL")

    def closed_utterances(self) -> Iterator[tuple[int, UtteranceRecord[Form]]]:
        """Each with its session's serial, and without its pages."""
        for session, data in self._db.execute(
            "SELECT session, record FROM utterances WHERE closed IS NOT NULL"
        ):
            yield session, self._record(_UTTERANCE, data, session)

    def newest_sessions(
        self, id: str | None, state: str | None, wanted: Mapping[str, str]
    ) -> Iterator[SessionRecord[Form]]:
        where = "WHERE id = ?" if id is not None else "WHERE finished IS NULL" if state == "open" else ""
        query = f"SELECT record FROM sessions {where} ORDER BY serial DESC"
        for [data] in self._db.execute(query, [] if id is None else [id]):
            heading = _decode_heading(data)
            if state in (None, heading.state, "open" if heading.state == "open" else "closed") and matches(
                heading.labels, wanted
            ):
                yield self._record(_SESSION, data)

    def numbered_utterance(
        self, session: int, number: int, *, whole: bool = True
    ) -> UtteranceRecord[Form] | None:
        return next(self._utterances(session, "AND number = ?", number, whole=whole), None)

    def newest_utterances(self, session: int) -> Iterator[UtteranceRecord[Form]]:
        return self._utterances(session, "ORDER BY number DESC")

    def utterance(self, session: int, id: str) -> UtteranceRecord[Form] | None:
        return next(self._utterances(session, "AND id = ?", id), None)

    def utterances(self, session: int, *, only_open: bool = False) -> Iterator[UtteranceRecord[Form]]:
        return self._utterances(session, ("AND closed IS NULL " if only_open else "") + "ORDER BY number")

    def complete(self, session: int, record: UtteranceRecord[Form]) -> UtteranceRecord[Form]:
        """Adds its earlier pages of changes to a record that was read without them."""
        query = "SELECT changes FROM pages WHERE (session, number) = (?, ?) ORDER BY page"
        pages = self._db.execute(query, [session, record.number])
        record.changes[:0] = [change for [page] in pages for change in _decode_page(page)]
        return record

    def alerts(self, limit: int) -> list[Alert]:
        """All that are firing and so many of the others, oldest first."""
        query = """SELECT record FROM alerts
            WHERE resolved IS NULL OR id IN (SELECT id FROM alerts ORDER BY id DESC LIMIT ?) ORDER BY id"""
        return [Decoder(Alert).decode(data) for [data] in self._db.execute(query, [limit])]

    def _sessions(self, clauses: str, *values: object) -> Iterator[SessionRecord[Form]]:
        for [data] in self._db.execute(f"SELECT record FROM sessions {clauses}", values):
            yield self._record(_SESSION, data)

    def _utterances(
        self, session: int, clauses: str, *values: object, whole: bool = True
    ) -> Iterator[UtteranceRecord[Form]]:
        query = f"SELECT record FROM utterances WHERE session = ? {clauses}"
        for [data] in self._db.execute(query, [session, *values]):
            record = self._record(_UTTERANCE, data, session)
            yield self.complete(session, record) if whole else record

    def _record(self, decoder: Decoder[Any], data: bytes, session: int = 0) -> Any:
        """`session` is given for an utterance."""
        record = decoder.decode(data)
        if record.state == "open" and record.version:
            for amendment in self._amendments(*((session, record.number) if session else (record.serial, 0))):
                if (later := decoder.decode(amendment)).version > record.version:
                    later.tally = record.tally + later.tally
                    if session:
                        later.changes[:0] = record.changes
                    record = later
        for holder in record, *record.verdicts.values():
            holder.tally = self._in_form(holder.tally)
        return record

    def _amendments(self, session: int, number: int) -> list[Raw]:
        query = "SELECT amendments FROM journal WHERE shelf = ? ORDER BY rowid"
        rows = tuple(row for [row] in self._db.execute(query, [session // SHELF]))
        if rows != self._shelf_rows:  # neighbours are often read together
            self._shelf_rows, self._shelf = rows, {}
            for serial, its_number, data in chain(*map(_decode_amendments, map(decompress, rows))):
                self._shelf.setdefault((serial, its_number), []).append(data)
        return self._shelf.get((session, number), [])

    def _stored_names(self) -> Names:
        listed = value(self._db, "SELECT value FROM marks WHERE name = ?", NAMES)
        return Names(Decoder(list[str]).decode(listed) if listed else ())

    def _in_form(self, tally: Packed | Tally) -> Form:
        raise NotImplementedError


class Reader(_Records[Tally]):
    """For queries and reports."""

    _names = Names()

    def _in_form(self, tally: Packed | Tally) -> Tally:
        if isinstance(tally, Tally):
            return tally
        try:
            return self._names.unpack(tally)
        except IndexError:  # a name has been added since
            self._names = self._stored_names()
            return self._names.unpack(tally)


class PackedReader(_Records[Packed]):
    """The engine's `Archive`."""

    def __init__(self, db: sqlite3.Connection) -> None:
        super().__init__(db)
        self.names = self._stored_names()

    def _in_form(self, tally: Packed | Tally) -> Packed:
        return self.names.pack(tally) if isinstance(tally, Tally) else tally
