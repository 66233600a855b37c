"""The index's entries: where a closed utterance or session is, and its value of each score."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec import Struct
from msgspec.msgpack import Decoder
from numpy.typing import ArrayLike

from asrwatch.core.packing import Names, Table
from asrwatch.core.plugins import Plugins
from asrwatch.core.pool import Rows
from asrwatch.core.records import Record
from asrwatch.core.tallies import Labels

LOT = "#lot"  # a session's, kept as if it were a score
PLACE = np.dtype([("time", "<f8"), ("session", "<i8"), ("number", "<u4")])  # number 0 for a session
CELL = np.dtype("<f4")

_NO_VALUE = np.array(np.nan, CELL).tobytes()


class Entries(Struct, array_like=True):
    """A run of them, by column."""

    places: bytes
    labels: list[Labels]
    columns: dict[str, bytes]  # by score

    def column(self, score: str) -> bytes:
        return self.columns.get(score) or _NO_VALUE * len(self.labels)

    def part(self, start: int, stop: int) -> "Entries":
        return Entries(
            self.places[start * PLACE.itemsize : stop * PLACE.itemsize],
            self.labels[start:stop],
            {score: it[start * CELL.itemsize : stop * CELL.itemsize] for score, it in self.columns.items()},
        )


decode_entries = Decoder(Entries).decode


def joined(runs: Sequence[Entries], scores: Iterable[str] | None = None) -> Entries:
    """With only these scores, if any are given."""
    scores = set[str]().union(*(run.columns for run in runs)) if scores is None else scores
    return Entries(
        b"".join([run.places for run in runs]),
        [labels for run in runs for labels in run.labels],
        {score: b"".join([run.column(score) for run in runs]) for score in scores},
    )


def places(each: Iterable[tuple[float | None, int, int]]) -> bytes:
    return np.array(list(each), PLACE).tobytes()


def cells(values: ArrayLike | Sequence[float | None]) -> bytes:
    return np.asarray(values, CELL).tobytes()


def columns(
    records: Sequence[Record], names: Names, plugins: Plugins, scores: Iterable[str]
) -> dict[str, bytes]:
    """Each ratio's value, each distribution's mean, and each derived score."""
    rows = Rows(Table([b"".join(record.tallies) for record in records], names), plugins)
    found = {score: cells(rows.values_of(score)) for score in scores}
    empty = _NO_VALUE * len(records)
    return {score: column for score, column in found.items() if column != empty}


def lot(session: str) -> float:
    """A number from 0 up to 1 that the id fixes. The sessions with the lowest are a random sample."""
    return int.from_bytes(hashlib.sha256(session.encode()).digest()[:3]) / 2**24
