"""Finds the first few utterances or sessions of a period in some order, through `indexer`'s blocks.

Blocks are read from the most promising down, until none can hold anything that beats what is in hand.
"""

import heapq
import sqlite3
from collections.abc import Iterator, Mapping
from functools import cache
from math import inf
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.msgpack import Decoder
from numpy.typing import NDArray

from asrwatch.core.plugins import Plugins
from asrwatch.core.records import Record
from asrwatch.core.tallies import Labels, matches
from asrwatch.store.entries import CELL, LOT, PLACE, columns, decode_entries, joined
from asrwatch.store.indexer import LABEL, Kind
from asrwatch.store.reader import PackedReader, Reader

Cells = NDArray[np.float32]

_decode_label_sets = Decoder(list[Labels]).decode


class Order(Struct, frozen=True):
    """Of those with a value of `score`, the furthest from `best` first, or with none the highest.

    Ties go to the newest. With `newest`, time alone decides. With no `score`, all take part.
    """

    score: str | None = None
    best: float | None = None
    newest: bool = False

    def badness(self, cells: Cells) -> Cells:
        if self.newest or self.score is None:
            return cells * 0  # which keeps NaN for those with no value
        return cells if self.best is None else np.abs(cells - np.float32(self.best))


class Ranking:
    """One query. Run it in a transaction, so that a block is not sealed halfway through."""

    def __init__(
        self,
        db: sqlite3.Connection,
        plugins: Plugins,
        kind: Kind,
        order: Order,
        period: tuple[float, float],
        wanted: Mapping[str, str],
    ) -> None:
        self._db, self._reader, self._plugins = db, PackedReader(db), plugins
        self._kind, self._order, self._period, self._wanted = kind, order, period, wanted
        self._fits = cache(lambda labels: matches(labels, wanted))

    def first(self, limit: int) -> list[tuple[int, Any]]:
        """Each record with its session's serial."""
        # The index says where to look, and the records decide. Entries outlive theirs, so some lead nowhere.
        found: set[tuple[int, int]] = set()
        floor = (-inf, -inf)
        heap: list[tuple[float, float, int, int]] = []
        for bound, block in self._blocks():
            if bound < floor:
                break
            for key in self._candidates(block, floor):
                if key[:2] < floor:
                    break
                if key[2:] not in found and self._is_current(*key):
                    found.add(key[2:])
                    heapq.heappush(heap, key)
                    if len(heap) > limit:
                        found.remove(heapq.heappop(heap)[2:])
                    floor = heap[0][:2] if len(heap) == limit else floor
                    if len(heap) == limit and heap[0] >= key:
                        break
        reader = Reader(self._db)
        return [
            (serial, reader.numbered_utterance(serial, number) if number else reader.numbered_session(serial))
            for _, _, serial, number in sorted(heap, reverse=True)
        ]

    def _blocks(self) -> list[tuple[tuple[float, float], int | None]]:
        """Each block of the period with the most that it may hold. None stands for the unsealed entries."""
        overlap = "kind = ? AND last >= ? AND first < ?"
        query = f"SELECT id, last, 0, 0 FROM blocks WHERE {overlap}"
        if self._order.score:
            tables = "blocks JOIN columns ON block = id"
            query = f"SELECT id, last, low, high FROM {tables} WHERE {overlap} AND score = ?"
        arguments = [self._kind, *self._period, *filter(None, [self._order.score])]
        rows = self._db.execute(query, arguments).fetchall()
        extremes = self._order.badness(np.array([row[2:] for row in rows], CELL).reshape(-1, 2)).max(axis=1)
        bounds = [
            ((worst, last), id) for (id, last, _, _), worst in zip(rows, extremes.tolist(), strict=True)
        ]
        return [((inf, inf), None), *sorted(bounds, reverse=True)]

    def _candidates(
        self, block: int | None, floor: tuple[float, float]
    ) -> Iterator[tuple[float, float, int, int]]:
        """A block's entries that may reach the floor, in order, as (badness, time, session, number)."""
        score = self._order.score
        if block is None:
            rows = self._db.execute("SELECT entries FROM entries WHERE kind = ?", [self._kind])
            entries = joined([decode_entries(data) for [data] in rows], [score] if score else ())
            places = np.frombuffer(entries.places, PLACE)
            badness = self._order.badness(
                np.frombuffer(entries.column(score), CELL) if score else np.zeros(len(places), CELL)
            )
            chosen = (badness >= floor[0]) & np.array(list(map(self._fits, entries.labels)), bool)
        else:
            badness = self._order.badness(
                self._column(block)
                if score
                else np.zeros(self._fields(block, f"length(labels) / {LABEL.itemsize}"), CELL)
            )
            chosen = badness >= floor[0]
            if self._wanted:
                label_sets, labels = self._fields(block, "label_sets, labels")
                fits = np.array([self._fits(one) for one in _decode_label_sets(label_sets)])
                chosen &= fits.take(np.frombuffer(labels, LABEL))
            if not chosen.any():
                return
            places = np.frombuffer(self._fields(block, "places")[0], PLACE)
        chosen &= (places["time"] >= self._period[0]) & (places["time"] < self._period[1])
        badness, places = badness[chosen], places[chosen]
        for at in np.lexsort((places["number"], places["session"], places["time"], badness))[::-1]:
            yield (badness[at].item(), *places[at].item())

    def _is_current(self, badness: float, time: float, session: int, number: int) -> bool:
        """Whether the record is still as the entry says."""
        record: Record | None
        if self._kind == "session":
            record = self._reader.numbered_session(session)
            closed = record.finished if record else None
        else:
            record = self._reader.numbered_utterance(session, number, whole=False)
            closed = record.closed if record else None
        if record is None or closed != time or not matches(record.labels, self._wanted):
            return False
        if (score := self._order.score) is None or score == LOT:
            return True
        found = columns([record], self._reader.names, self._plugins, [score]).get(score)
        return found is not None and bool(self._order.badness(np.frombuffer(found, CELL))[0] == badness)

    def _column(self, block: int) -> Cells:
        query = "SELECT cells FROM columns WHERE (block, score) = (?, ?)"
        return np.frombuffer(self._db.execute(query, [block, self._order.score]).fetchone()[0], CELL)

    def _fields(self, block: int, names: str) -> Any:
        return self._db.execute(f"SELECT {names} FROM blocks WHERE id = ?", [block]).fetchone()
