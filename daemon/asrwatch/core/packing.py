"""A tally packed into bytes, as the engine keeps it for each session, utterance and verdict.

It is a run of entries, each a key and a number. A key may recur, so adding two tallies is joining them, and
numpy adds up the entries of thousands of tallies at once. This is part of the stored format.
"""

import struct
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from asrwatch.core.tallies import Tally

Packed: TypeAlias = bytes
Integers: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]

# A key is the number of a name, and then a slot: one of these three, or BUCKET_0 and a bucket's index.
NUMERATOR, DENOMINATOR, COUNT = range(3)
SLOT_BITS = 20
BUCKET_0 = 2 ** (SLOT_BITS - 1)
MOST_BINS = 500_000  # on each side of 0
OWNER_SHIFT = 32  # a cell is the number of a tally, and then a key

_SLOT = 2**SLOT_BITS - 1
_ENTRY = struct.Struct("<Id")
_ENTRIES = np.dtype([("key", "<u4"), ("value", "<f8")])


class Names(dict[str, int]):
    """The first key of each name. A new name gets the next, and a store keeps them in that order."""

    def __init__(self, listed: Iterable[str] = ()) -> None:
        self.listed = list(listed)
        super().__init__((name, number << SLOT_BITS) for number, name in enumerate(self.listed))

    def __missing__(self, name: str) -> int:
        if (key := len(self.listed) << SLOT_BITS) >> OWNER_SHIFT:
            raise ValueError(f"A store holds at most {len(self.listed)} names of scores")
        self[name] = key
        self.listed.append(name)
        return key

    def pack(self, tally: Tally) -> Packed:
        entries: list[tuple[int, float]] = [(self[name] + COUNT, it) for name, it in tally.counts.items()]
        for name, pair in tally.sums.items():
            entries += enumerate(pair, self[name])
        for name, buckets in tally.buckets.items():
            entries += [
                (self[name] + BUCKET_0 + at, it) for at, it in buckets.items() if abs(at) <= MOST_BINS
            ]
        return b"".join([_ENTRY.pack(*entry) for entry in entries if entry[1]])

    def unpack(self, packed: Packed) -> Tally:
        """Raises `IndexError` for a key that has no name."""
        tally, listed = Tally(), self.listed
        for key, value in _ENTRY.iter_unpack(packed):
            name, slot = listed[key >> SLOT_BITS], key & _SLOT
            if slot < COUNT:
                tally.sums.setdefault(name, [0, 0])[slot] += int(value) if value.is_integer() else value
            elif slot == COUNT:
                tally.counts[name] = tally.counts.get(name, 0) + int(value)
            else:
                buckets = tally.buckets.setdefault(name, {})
                buckets[slot - BUCKET_0] = buckets.get(slot - BUCKET_0, 0) + int(value)
        return tally


class Table:
    """The numerators and denominators of many tallies, a row for each."""

    def __init__(self, tallies: Sequence[Packed], names: Names) -> None:
        self._tallies, self._names = tallies, names
        owners, keys, values = _entries(tallies)
        count, size = len(tallies), 2 * len(names) * len(tallies)
        places = np.where(
            (slots := keys & _SLOT) < COUNT, (2 * (keys >> SLOT_BITS) + slots) * count + owners, size
        )
        self._sums = np.bincount(places, values, size + 1)[:size].reshape(len(names), 2, count)

    def __len__(self) -> int:
        return len(self._tallies)

    def sums(self, name: str) -> Floats:
        """A score's numerators, and its denominators."""
        number = self._names.get(name, -1) >> SLOT_BITS
        found: Floats = self._sums[number] if 0 <= number < len(self._sums) else np.zeros((2, len(self)))
        return found.astype(float, copy=False)

    def tally(self, row: int) -> Tally:
        return self._names.unpack(self._tallies[row])


def added_up(cells: Integers, values: Floats, count: int) -> list[Packed]:
    """So many tallies, with one entry for each of their keys whose values do not cancel out."""
    order = cells.argsort()
    cells = cells[order]
    starts = run_starts(cells)
    sums = np.add.reduceat(values[order], starts)
    cells = cells[starts[kept := sums != 0]]
    entries = np.empty(len(cells), _ENTRIES)
    entries["key"], entries["value"] = cells, sums[kept]  # which cuts off the owners
    data, bounds = entries.tobytes(), cells.searchsorted(np.arange(count + 1) << OWNER_SHIFT) * _ENTRY.size
    return [data[start:stop] for start, stop in pairwise(bounds.tolist())]


def compacted(tallies: Sequence[Packed]) -> list[Packed]:
    """The same tallies, with each key once."""
    owners, keys, values = _entries(tallies)
    return added_up(owners << OWNER_SHIFT | keys, values, len(tallies))


def negated(packed: Packed) -> Packed:
    entries = np.frombuffer(packed, _ENTRIES).copy()
    entries["value"] *= -1
    return entries.tobytes()


def run_starts(cells: Integers) -> Integers:
    """Where each run of equal cells begins."""
    return np.flatnonzero(np.concatenate([cells[:1] >= 0, cells[1:] != cells[:-1]]))


def _entries(tallies: Sequence[Packed]) -> tuple[Integers, Integers, Floats]:
    entries = np.frombuffer(b"".join(tallies), _ENTRIES)
    sizes = np.fromiter(map(len, tallies), np.int64, len(tallies)) // _ENTRY.size
    return np.arange(len(tallies)).repeat(sizes), entries["key"].astype(np.int64), entries["value"].copy()
