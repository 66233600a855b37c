"""Sums, never rates: sessions, labels, minutes and machines combine by addition."""

from collections.abc import Callable, Iterable, Mapping
from math import sinh
from typing import TypeAlias

import numpy as np
from msgspec import Struct, field
from numpy.typing import ArrayLike, NDArray

Labels: TypeAlias = tuple[tuple[str, str], ...]  # sorted by name

LARGEST = 10**15  # of what a metric adds. Sums of these still fit 64 bits.

# Buckets are even in asinh(4x): 5 ms wide around 0 and 2% wide far from it, on both sides.
# A bucket's middle is within 3.6 ms or 1.5% of all that it holds. Stored tallies rely on these two.
_SCALE = 4.0
_BUCKETS_PER_UNIT = 50.0


def buckets_of(values: ArrayLike) -> NDArray[np.int64]:
    found: NDArray[np.float64] = np.rint(np.arcsinh(np.multiply(values, _SCALE)) * _BUCKETS_PER_UNIT)
    return found.astype(np.int64)


def middle_of(bucket: int) -> float:
    return sinh(bucket / _BUCKETS_PER_UNIT) / _SCALE


class Tally(Struct, array_like=True, gc=False):
    """Sums by name."""

    counts: dict[str, int] = field(default_factory=dict)
    # [numerator, denominator] of a ratio, or [sum, count] of a distribution
    sums: dict[str, list[int | float]] = field(default_factory=dict)
    buckets: dict[str, dict[int, int]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.counts or self.sums or self.buckets)

    @staticmethod
    def total(parts: Iterable["Tally"]) -> "Tally":
        total = Tally()
        for part in parts:
            total.merge(part)
        return total

    def negated(self) -> "Tally":
        return Tally(
            {name: -number for name, number in self.counts.items()},
            {name: [-numerator, -denominator] for name, (numerator, denominator) in self.sums.items()},
            {name: {bucket: -n for bucket, n in buckets.items()} for name, buckets in self.buckets.items()},
        )

    def merge(self, other: "Tally") -> None:
        """Adds another tally to this one."""
        counts, sums = self.counts, self.sums
        for name, number in other.counts.items():
            counts[name] = counts.get(name, 0) + number
        for name, theirs in other.sums.items():
            if pair := sums.get(name):
                pair[0] += theirs[0]
                pair[1] += theirs[1]
            else:
                sums[name] = theirs[:]
        for name, buckets in other.buckets.items():
            if ours := self.buckets.get(name):
                for bucket, number in buckets.items():
                    ours[bucket] = ours.get(bucket, 0) + number
            else:
                self.buckets[name] = buckets.copy()


def matches(labels: Labels, wanted: Mapping[str, str]) -> bool:
    """Whether it has all the wanted labels. An absent label counts as the empty string."""
    return not wanted or picked(labels, wanted) == tuple(wanted.items())


def picked(labels: Labels, names: Iterable[str]) -> Labels:
    """Just those labels, in that order."""
    values = dict(labels)
    return tuple([(name, values.get(name, "")) for name in names])


class ByLabels(dict[Labels, Tally]):
    """A tally for each set of labels."""

    def __missing__(self, labels: Labels) -> Tally:
        tally = self[labels] = Tally()
        return tally

    def merge(self, others: Iterable[tuple[Labels, Tally]]) -> None:
        for labels, tally in others:
            self[labels].merge(tally)

    def where(self, wanted: Mapping[str, str]) -> "ByLabels":
        return ByLabels((labels, tally) for labels, tally in self.items() if matches(labels, wanted))

    def regroup(self, relabel: Callable[[Labels], Labels]) -> "ByLabels":
        """Pools those whose labels `relabel` makes equal."""
        pooled = ByLabels()
        pooled.merge((relabel(labels), tally) for labels, tally in self.items())
        return pooled
