"""The tables, as the steps that led to each format. A new store takes them all, and an old one the rest."""

import sqlite3
import uuid
from math import nan

from msgspec.msgpack import decode, encode

from asrwatch.store.entries import Entries, cells, lot, places
from asrwatch.store.periods import add_longer_spans


def _format_1(db: sqlite3.Connection) -> None:
    _execute(db, """
        CREATE TABLE identity (id TEXT NOT NULL);

        CREATE TABLE tallies (span INTEGER NOT NULL, start INTEGER NOT NULL, by_labels BLOB NOT NULL);
        CREATE INDEX tallies_by_time ON tallies (span, start);

        CREATE TABLE sessions (
            serial INTEGER PRIMARY KEY, id TEXT NOT NULL, finished REAL, record BLOB NOT NULL
        );
        CREATE INDEX sessions_by_id ON sessions (id);
        CREATE INDEX sessions_by_age ON sessions (finished);

        CREATE TABLE utterances (
            session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
            number INTEGER NOT NULL,
            id TEXT,
            closed REAL,
            record BLOB NOT NULL,
            PRIMARY KEY (session, number)
        );
        CREATE INDEX utterances_by_id ON utterances (session, id) WHERE id IS NOT NULL;
        CREATE INDEX utterances_by_age ON utterances (closed) WHERE closed IS NOT NULL;

        CREATE TABLE pages (
            session INTEGER NOT NULL,
            number INTEGER NOT NULL,
            page INTEGER NOT NULL,
            changes BLOB NOT NULL,
            PRIMARY KEY (session, number, page),
            FOREIGN KEY (session, number) REFERENCES utterances ON DELETE CASCADE
        )
    """)  # fmt: skip
    db.execute("INSERT INTO identity VALUES (?)", [uuid.uuid4().hex])


def _format_2(db: sqlite3.Connection) -> None:
    db.create_function("lot_of", 1, lot)
    _execute(db, """
        ALTER TABLE sessions ADD COLUMN lot REAL;
        UPDATE sessions SET lot = lot_of(id);

        CREATE TABLE marks (name TEXT PRIMARY KEY, value NOT NULL);
        CREATE TABLE alerts (id INTEGER PRIMARY KEY, resolved REAL, record BLOB NOT NULL);

        CREATE TABLE entries (kind TEXT NOT NULL, entries BLOB NOT NULL);
        CREATE TABLE blocks (
            id INTEGER PRIMARY KEY,
            kind TEXT NOT NULL,
            first REAL NOT NULL,
            last REAL NOT NULL,
            pruned INTEGER NOT NULL,
            label_sets BLOB NOT NULL,
            labels BLOB NOT NULL,
            places BLOB NOT NULL
        );
        CREATE INDEX blocks_by_time ON blocks (kind, last, first);
        CREATE INDEX blocks_to_prune ON blocks (last) WHERE NOT pruned;
        CREATE TABLE columns (
            block INTEGER NOT NULL REFERENCES blocks ON DELETE CASCADE,
            score TEXT NOT NULL,
            low REAL NOT NULL,
            high REAL NOT NULL,
            cells BLOB NOT NULL
        );
        CREATE INDEX columns_by_block ON columns (block, score, low, high)
    """)  # fmt: skip
    add_longer_spans(db)


def _format_3(db: sqlite3.Connection) -> None:
    """Its records have packed tallies, and older ones stay as they are."""
    _execute(db, """
        CREATE TABLE journal (shelf INTEGER NOT NULL, amendments BLOB NOT NULL);
        CREATE INDEX journal_by_shelf ON journal (shelf)
    """)  # fmt: skip
    for id, data in db.execute("SELECT rowid, entries FROM entries").fetchall():
        times, sessions, numbers, labels, values = zip(*decode(data), strict=True)
        columns = {name: cells([it.get(name, nan) for it in values]) for name in set().union(*values)}
        entries = Entries(places(zip(times, sessions, numbers, strict=True)), list(labels), columns)
        db.execute("UPDATE entries SET entries = ? WHERE rowid = ?", [encode(entries), id])


STEPS = _format_1, _format_2, _format_3


def _execute(db: sqlite3.Connection, script: str) -> None:
    for statement in script.split(";"):  # `executescript` would commit, and a step must be one transaction
        db.execute(statement)
