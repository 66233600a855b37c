"""Writes the index by which `ranking` finds the worst of millions of utterances or sessions.

Each time one is stored closed, it gets an entry with its value of every score. Entries are sealed into
blocks, with an array for each score. Nothing is updated: a reader checks an entry against its record.
"""

import json
import logging
import sqlite3
from collections.abc import Mapping
from itertools import islice
from math import inf
from typing import Literal

import numpy as np
from msgspec.msgpack import encode
from numpy.typing import NDArray

from asrwatch.core.plugins import Plugins
from asrwatch.core.records import Commit
from asrwatch.core.slices import Slices, finished, in_parts
from asrwatch.core.tallies import Labels
from asrwatch.store.entries import (
    CELL,
    LOT,
    PLACE,
    Entries,
    cells,
    columns,
    decode_entries,
    joined,
    lot,
    places,
)
from asrwatch.store.reader import PackedReader
from asrwatch.store.statements import insert, mark, rows_at_once, set_mark

log = logging.getLogger("asrwatch")

Kind = Literal["utterance", "session"]

BLOCK = 4096  # entries
LABEL = np.dtype("<u2")

_AT_ONCE = 500
_INDEXED = "indexed"  # marks a store whose older records have their entries


class Indexer:
    def __init__(self, db: sqlite3.Connection, plugins: Plugins, *, most_bytes: float = inf) -> None:
        """Indexes all that a store of format 1 holds. A small store gets small blocks."""
        self._db = db
        self._plugins = plugins
        self._block = int(min(BLOCK, max(64, most_bytes / 30_000)))
        self._scores = [name for name, it in plugins.scores.items() if not getattr(it, "pooled_only", False)]
        self._new: dict[Kind, list[Entries]] = {"utterance": [], "session": []}
        self._unsealed = {kind: len(joined(self._stored(kind), ()).labels) for kind in self._new}  # about
        if not mark(db, _INDEXED):
            self._index_all()

    def noting(self, commit: Commit) -> Slices[None]:
        """Takes the commit's closed records, and makes their entries."""
        utterances, sessions = commit.closed_utterances, commit.closed_sessions
        commit.closed_utterances, commit.closed_sessions = [], []
        for some in in_parts(utterances, _AT_ONCE):
            found = columns([it for _, it in some], commit.names, self._plugins, self._scores)
            where = places([(it.closed or 0, serial, it.number) for serial, it in some])
            self._new["utterance"].append(Entries(where, [it.labels for _, it in some], found))
            yield
        for records in in_parts(sessions, _AT_ONCE):
            found = columns(records, commit.names, self._plugins, self._scores)
            found[LOT] = cells([lot(it.id) for it in records])
            where = places([(it.finished or 0, it.serial, 0) for it in records])
            self._new["session"].append(Entries(where, [it.labels for it in records], found))
            yield

    def store(self) -> None:
        """Call it in the transaction that stores their records, and `clear` once that has succeeded."""
        for kind, runs in self._new.items():
            self._unsealed[kind] += sum(len(run.labels) for run in runs)
            if runs and self._unsealed[kind] >= self._block:
                every, runs = joined(self._stored(kind) + runs), []
                self._db.execute("DELETE FROM entries WHERE kind = ?", [kind])
                for start in range(0, len(every.labels), self._block):
                    part = every.part(start, start + self._block)
                    if len(part.labels) > self._block / 2:
                        self._seal(kind, part)
                    else:
                        runs = [part]
                self._unsealed[kind] = sum(len(run.labels) for run in runs)
            insert(self._db, "entries", [(kind, encode(run)) for run in runs])

    def clear(self) -> None:
        self._new = {kind: [] for kind in self._new}

    def _stored(self, kind: Kind) -> list[Entries]:
        rows = rows_at_once(self._db, "hex(entries)", "FROM entries WHERE kind = ?", kind)
        return [decode_entries(bytes.fromhex(data)) for [data] in rows]

    def _seal(self, kind: Kind, entries: Entries) -> None:
        label_sets: dict[Labels, int] = {}
        labels = np.array([label_sets.setdefault(it, len(label_sets)) for it in entries.labels], LABEL)
        times = np.frombuffer(entries.places, PLACE)["time"]
        block = self._db.execute(
            "INSERT INTO blocks VALUES (NULL, ?, ?, ?, FALSE, ?, ?, ?)",
            [
                kind,
                float(times.min()),
                float(times.max()),
                encode(list(label_sets)),
                labels.tobytes(),
                entries.places,
            ],
        ).lastrowid
        _add_columns(
            self._db, block, {score: np.frombuffer(it, CELL) for score, it in entries.columns.items()}
        )

    def _index_all(self) -> None:
        reader, indexed = PackedReader(self._db), 0
        sessions = (it for it in reader.closed_sessions() if it.begun)
        utterances = (it for it in reader.closed_utterances() if it[1].scored)
        with self._db:
            while True:
                commit = Commit(names=reader.names, closed_sessions=list(islice(sessions, BLOCK)))
                commit.closed_utterances = list(islice(utterances, BLOCK))
                if not (commit.closed_sessions or commit.closed_utterances):
                    break
                if indexed // BLOCK % 100 == 1:
                    log.info("Upgrading the store: %d utterances are indexed", indexed)
                indexed += len(commit.closed_utterances)
                finished(self.noting(commit))
                self.store()
                self.clear()
            set_mark(self._db, _INDEXED, 1)


def prune(db: sqlite3.Connection, before: float) -> bool:
    """Takes the entries of deleted sessions out of one block from before then. False if none is left."""
    query = "SELECT id, labels, places FROM blocks WHERE NOT pruned AND last <= ? LIMIT 1"
    if not (row := db.execute(query, [before]).fetchone()):
        return False
    block, labels, where = row[0], np.frombuffer(row[1], LABEL), np.frombuffer(row[2], PLACE)
    among = "FROM sessions WHERE serial IN (SELECT value FROM json_each(?))"
    kept = np.isin(where["session"], rows_at_once(db, "serial", among, json.dumps(where["session"].tolist())))
    stored = rows_at_once(db, "score, hex(cells)", "FROM columns WHERE block = ?", block)
    db.execute("DELETE FROM columns WHERE block = ?", [block])
    update = "UPDATE blocks SET pruned = TRUE, labels = ?, places = ? WHERE id = ?"
    db.execute(update, [labels[kept].tobytes(), where[kept].tobytes(), block])
    _add_columns(db, block, {score: np.frombuffer(bytes.fromhex(data), CELL)[kept] for score, data in stored})
    return True


def _add_columns(
    db: sqlite3.Connection, block: int | None, by_score: Mapping[str, NDArray[np.float32]]
) -> None:
    insert(db, "columns", [
        (block, score, float(np.nanmin(column)), float(np.nanmax(column)), column.tobytes())
        for score, column in by_score.items()
        if not np.isnan(column).all()
    ])  # fmt: skip
