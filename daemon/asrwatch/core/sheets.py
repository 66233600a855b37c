"""What metrics write to. It is all noted on one sheet, with a row for each `Out`, and added up later."""

import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike, NDArray

from asrwatch.core.packing import (
    BUCKET_0,
    COUNT,
    DENOMINATOR,
    MOST_BINS,
    OWNER_SHIFT,
    SLOT_BITS,
    Floats,
    Integers,
    Packed,
    added_up,
    run_starts,
)
from asrwatch.core.scores import Bins, Distribution, Ratio
from asrwatch.core.slices import in_parts
from asrwatch.core.tallies import LARGEST, buckets_of

_PART_BITS = 11  # so many rows are added up at once
_NOTE = struct.Struct("=qdd").pack  # a cell, and two numbers
_NOTES = np.dtype([("cell", np.int64), ("first", float), ("second", float)])


class Out(Struct, gc=False, eq=False):
    """Takes what a metric has found for one utterance or session."""

    sheet: "Sheet"
    place: int  # its row, shifted as in a cell

    def add(self, score: Ratio, numerator: float, denominator: float = 1) -> None:
        """Adds to both sides of a ratio. Either may be negative."""
        sheet = self.sheet
        sheet.pairs += _NOTE(self.place + sheet.keys[score.name], numerator, denominator)

    def observe(self, score: Distribution, value: float, times: int = 1) -> None:
        """Adds an observation to a distribution, so many times."""
        sheet = self.sheet
        sheet.observations += _NOTE(self.place + sheet.keys[score.name], value, int(times))

    def observe_all(self, score: Distribution, values: Iterable[float | None]) -> None:
        """Adds an observation for each value that is not None."""
        for value in values:
            if value is not None:
                self.observe(score, value)

    def put(self, score: Bins, index: int, times: int = 1) -> None:
        """Counts something in a bin, so many times."""
        if not -MOST_BINS <= index <= MOST_BINS:
            raise ValueError(f"{score.name} has no bin beyond {MOST_BINS}")
        sheet = self.sheet
        sheet.pairs += _NOTE(self.place + sheet.keys[score.name] + BUCKET_0 + int(index), int(times), 0)


def count(out: Out, name: str, number: int = 1) -> None:
    """Adds to one of the `Counts`, which are the host's and not a metric's to write."""
    out.sheet.pairs += _NOTE(out.place + out.sheet.keys[name] + COUNT, number, 0)


class Outs(Sequence[Out]):
    """The `Out` of each item of a batch. Its methods take a number for each item, or one for all."""

    def __init__(self, sheet: "Sheet", places: Integers) -> None:
        self._sheet, self._places = sheet, places

    @staticmethod
    def of(outs: Sequence[Out]) -> "Outs":
        return Outs(outs[0].sheet, np.array([out.place for out in outs], np.int64))

    def add(self, score: Ratio, numerators: ArrayLike, denominators: ArrayLike = 1) -> None:
        self._add(self._sheet.keys[score.name], numerators)
        self._add(self._sheet.keys[score.name] + DENOMINATOR, denominators)

    def observe(self, score: Distribution, values: ArrayLike | Sequence[float | None]) -> None:
        """Here None and NaN mean that an item has no observation."""
        numbers = self._each(values)
        known = ~np.isnan(numbers)
        self._sheet.observe(self._places[known] + self._sheet.keys[score.name], numbers[known], 1)

    def repeat(self, times: ArrayLike) -> "Outs":
        """Each so many times, such as once for each of its utterance's tokens."""
        return Outs(self._sheet, self._places.repeat(np.asarray(times, np.int64)))

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[Out]:
        return map(self._sheet.outs.__getitem__, (self._places >> OWNER_SHIFT).tolist())

    @overload
    def __getitem__(self, at: int) -> Out: ...
    @overload
    def __getitem__(self, at: slice | list[int] | NDArray[Any]) -> "Outs": ...
    def __getitem__(self, at: Any) -> "Out | Outs":
        """Chooses as an array does."""
        places = self._places[at]
        if places.ndim > 1:
            raise IndexError("Expected an index, or a list of them")
        return Outs(self._sheet, places) if places.ndim else self._sheet.outs[places >> OWNER_SHIFT]

    @cached_property
    def _starts(self) -> Integers:
        return run_starts(self._places)

    def _add(self, key: int, values: ArrayLike) -> None:
        self._sheet.add(self._places[self._starts] + key, np.add.reduceat(self._each(values), self._starts))

    def _each(self, values: Any) -> Floats:
        numbers = np.empty(len(self._places))
        numbers[:] = values
        return numbers


class Sheet:
    def __init__(self, keys: dict[str, int]) -> None:
        """It takes only the names that have `keys`."""
        self.keys = keys
        self.outs: list[Any] = []
        self.pairs, self.observations = bytearray(), bytearray()  # those that came one at a time
        self._cells: list[Integers] = []
        self._values: list[Floats] = []
        self._spoilt: list[int] = []

    def add(self, cells: Integers, values: Floats) -> None:
        """Notes any bad number, for `close` to leave out. One NaN would spoil a total for ever."""
        if not np.abs(values).max(initial=0) < LARGEST:
            self._spoilt += cells[~(np.abs(values) < LARGEST)].tolist()
        given = values.nonzero()
        self._cells.append(cells[given])
        self._values.append(values[given])

    def observe(self, cells: Integers, values: Floats, times: Floats | int) -> None:
        times = np.full(len(cells), times, float)
        starts = run_starts(cells)
        self.add(cells[starts], np.add.reduceat(values * times, starts))
        self.add(cells[starts] + DENOMINATOR, np.add.reduceat(times, starts))
        self.add(cells + BUCKET_0 + buckets_of(np.where(np.abs(values) < LARGEST, values, 0)), times)

    def close(self, spoilt: Callable[[str], None]) -> Iterator[tuple[Sequence[Any], list[Packed]]]:
        """The outs and their tallies, some at a time. A score that got a bad number is left out of one."""
        pairs, observations = (np.frombuffer(bytes(it), _NOTES) for it in (self.pairs, self.observations))
        self.add(pairs["cell"], pairs["first"])
        self.add(pairs["cell"] + DENOMINATOR, pairs["second"])
        if len(observations):
            with np.errstate(all="ignore"):
                self.observe(observations["cell"], observations["first"], observations["second"])
        outs, cells, values = self.outs, np.concatenate(self._cells), np.concatenate(self._values)
        self.outs, self._cells, self._values = [], [], []
        self.pairs, self.observations = bytearray(), bytearray()
        if scores := {cell >> SLOT_BITS for cell in self._spoilt}:
            names = {key: name for name, key in self.keys.items()}
            for score in scores:
                spoilt(names[(score << SLOT_BITS) % 2**OWNER_SHIFT])
            values[np.isin(cells >> SLOT_BITS, list(scores))] = 0
        parts = (cells >> (OWNER_SHIFT + _PART_BITS)).astype(np.uint16)
        for part, some in enumerate(in_parts(outs, 2**_PART_BITS)):
            theirs = np.flatnonzero(parts == part)
            yield some, added_up(cells[theirs] - some[0].place, values[theirs], len(some))
