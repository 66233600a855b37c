"""Tallies to scores. Division comes last, here."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from asrwatch.core.packing import Floats, Table
from asrwatch.core.plugins import Plugins
from asrwatch.core.scores import Derived
from asrwatch.core.tallies import LARGEST, Tally, middle_of
from asrwatch.protocol import DerivedScore, DistributionScore, RatioScore, Score


class Measured(NamedTuple):
    """`samples` is a ratio's denominator, a distribution's count, or for a derived score the utterances."""

    score: Score
    samples: float


class Pool(Mapping[str, Any]):
    """The scores of some tallies together, hidden ones too. Each is worked out only when it is asked for."""

    def __init__(self, tallies: Sequence[Tally], plugins: Plugins) -> None:
        self._tallies = tallies
        self._plugins = plugins

    def __iter__(self) -> Iterator[str]:
        return iter(self._plugins.declared)

    def __len__(self) -> int:
        return len(self._plugins.declared)

    def __getitem__(self, name: str) -> Any:
        declared = self._plugins.declared[name]
        if declared.kind == "bins":
            return {index: number for index, number in self._buckets(name).items() if number}
        if declared.kind == "derived":
            return _derived(declared, self, self._plugins)  # type: ignore[arg-type]
        numerator = denominator = 0.0
        for tally in self._tallies:
            if pair := tally.sums.get(name):
                numerator, denominator = numerator + pair[0], denominator + pair[1]
        numerator, denominator = _tidy(numerator), _tidy(denominator)
        value = numerator / denominator if denominator > 0 else None
        if declared.kind == "distribution":
            mean = None if value is None else round(value, 6)
            return DistributionScore(int(denominator), mean, *_percentiles(self._buckets(name)))
        return RatioScore(value, numerator, denominator)

    def published(self, *, of_one: bool = False) -> dict[str, Score]:
        """If they are `of_one` utterance, a score that is only for pools is null."""
        return {
            name: DerivedScore(None) if of_one and getattr(score, "pooled_only", False) else self[name]
            for name, score in self._plugins.scores.items()
        }

    def measure(self, name: str) -> Measured | None:
        """None if the score has no data."""
        score = self[name]
        if type(score) is DistributionScore:
            return Measured(score, score.count) if score.count > 0 else None
        if score.value is None:
            return None
        if type(score) is RatioScore:
            return Measured(score, score.denominator)
        return Measured(score, sum(tally.counts.get("utterances", 0) for tally in self._tallies))

    def _buckets(self, name: str) -> dict[int, int]:
        first, *others = [tally.buckets[name] for tally in self._tallies if name in tally.buckets] or [{}]
        total = dict(first) if others else first
        for buckets in others:
            for bucket, number in buckets.items():
                total[bucket] = total.get(bucket, 0) + number
        return total


class Rows(Mapping[str, Any]):
    """The scores of each tally of a table. As a mapping, it is the pool of the one at hand."""

    def __init__(self, table: Table, plugins: Plugins) -> None:
        self._table, self._plugins, self._row = table, plugins, 0
        self._ratios: dict[str, list[RatioScore]] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._plugins.declared)

    def __len__(self) -> int:
        return len(self._plugins.declared)

    def __getitem__(self, name: str) -> Any:
        if name not in self._ratios:
            if self._plugins.declared[name].kind != "ratio":
                return Pool([self._table.tally(self._row)], self._plugins)[name]
            values = [None if value != value else value for value in self.values_of(name).tolist()]
            self._ratios[name] = list(map(RatioScore, values, *map(_tidied, self._table.sums(name))))
        return self._ratios[name][self._row]

    def values_of(self, name: str) -> Floats:
        """Each tally's value, or for a distribution its mean. NaN if it has none."""
        if isinstance(score := self._plugins.declared[name], Derived):
            values = []
            for row in range(len(self._table)):
                self._row = row
                values.append(_derived(score, self, self._plugins).value)
            return np.array(values, float)
        numerators, denominators = self._table.sums(name)
        quotients: Floats = numerators / np.where(denominators > 1e-9, denominators, np.nan)
        return quotients


def _derived(score: Derived, pooled: Mapping[str, Any], plugins: Plugins) -> DerivedScore:
    try:
        it = score.derive(pooled)
        return DerivedScore(_finite(it.value), _finite(it.low), _finite(it.high), it.grade and str(it.grade))
    except Exception as error:
        plugins.health.failed(plugins.owners[score.name], error)
        return DerivedScore(None)


def _finite(value: float | None) -> float | None:
    if value is not None and not abs(value) < LARGEST:
        raise ValueError("A derived score is not finite, or too large")
    return value if value is None or type(value) is int else float(value)


def _tidy(total: float) -> float:
    """Drops the dust that adding and subtracting fractions leaves."""
    if not total.is_integer():
        total = round(total, 8)
    return int(total) if total.is_integer() else total


def _tidied(totals: Floats) -> list[float]:
    whole = totals.astype(np.int64)
    return list(whole.tolist() if (whole == totals).all() else map(_tidy, totals.tolist()))


def _percentiles(buckets: dict[int, int]) -> tuple[float | None, float | None, float | None]:
    """p50, p95 and p99: the least observation that this share of them does not exceed."""
    order = sorted(buckets)
    ranks = list(accumulate(map(buckets.__getitem__, order)))
    if not ranks or ranks[-1] <= 0:
        return None, None, None
    p50, p95, p99 = (
        round(middle_of(order[bisect_left(ranks, ranks[-1] * percent / 100)]), 4) for percent in (50, 95, 99)
    )
    return p50, p95, p99
