"""How sure a difference between two sets of tallies is, by resampling the sessions that they came from."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, TypeAlias

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from asrwatch.core.plugins import Plugins
from asrwatch.core.pool import Pool
from asrwatch.core.tallies import Tally, buckets_of
from asrwatch.offline.gates import STATISTICS
from asrwatch.protocol import DistributionScore

Unit: TypeAlias = tuple[Tally | None, Tally | None]  # what A and B made of the same speech
Floats: TypeAlias = NDArray[np.float64]

RESAMPLES = 500  # which puts an interval's width right to about 3%


class Difference(Struct):
    """B's figure less A's, with a 95% interval. A change that is neither better nor worse is "different"."""

    a: float | None
    b: float | None
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Literal["better", "worse", "different", "not shown"] = "not shown"


def differences(units: Sequence[Unit], plugins: Plugins) -> dict[str, Difference]:
    """For each score by name, and for each statistic of a distribution as `NAME.STATISTIC`."""
    weights = _weights(units)
    a, b = (_Side([unit[side] or Tally() for unit in units], weights, plugins) for side in (0, 1))
    return {
        figure: _difference(a, b, figure, plugins.scores[figure.partition(".")[0]].best) for figure in a.whole
    }


def _figures(pool: Pool, names: Sequence[str]) -> Iterator[tuple[str, float | None]]:
    for name in names:
        if isinstance(score := pool[name], DistributionScore):
            yield from ((f"{name}.{statistic}", getattr(score, statistic)) for statistic in STATISTICS)
        else:
            yield name, score.value


class _Side:
    """One recording's figures: of the `whole`, in each resample, and which units have data for each."""

    def __init__(self, tallies: list[Tally], weights: Floats, plugins: Plugins) -> None:
        self._tallies = tallies
        self.whole = dict(_figures(Pool(tallies, plugins), list(plugins.scores)))
        names = list(
            {name.partition(".")[0]: None for name, value in self.whole.items() if value is not None}
        )
        rows = [dict(_figures(Pool([it], plugins), names)) for it in _weighted(tallies, weights)]
        self.resampled = {name: np.array([row[name] for row in rows], float) for name in rows[0]}
        pools = [Pool([tally], plugins) for tally in tallies]
        self.having = {name: np.array([pool.measure(name) is not None for pool in pools]) for name in names}
        for name, having in self.having.items():
            # A derived score may need many sessions at once. If it never moves, it rests on one.
            if plugins.scores[name].kind == "derived" and having.sum() < 2 and _moves(self.resampled[name]):
                having[:] = [bool(tally.sums) for tally in tallies]

    def support(self, figure: str) -> int:
        """How many units a figure rests on. For a high percentile, those that reach it."""
        name, _, statistic = figure.partition(".")
        if statistic not in ("p95", "p99"):
            return int(self.having[name].sum())
        least = int(buckets_of(self.whole[figure] or 0))
        return sum(
            any(number > 0 and bucket >= least for bucket, number in tally.buckets.get(name, {}).items())
            for tally in self._tallies
        )


def _moves(figures: Floats) -> bool:
    return len(np.unique(figures[np.isfinite(figures)].round(9))) > 1


def _weights(units: Sequence[Unit]) -> Floats:
    """How often each unit is drawn in each resample. Those in A, in B and in both keep their numbers."""
    chance, weights = np.random.default_rng(0), np.zeros((RESAMPLES, len(units)))
    strata = defaultdict(list)
    for at, (a, b) in enumerate(units):
        strata[a is None, b is None].append(at)
    for members in strata.values():
        weights[:, members] = chance.multinomial(len(members), [1 / len(members)] * len(members), RESAMPLES)
    return weights


def _weighted(tallies: Sequence[Tally], weights: Floats) -> Iterator[Tally]:
    """For each row of weights, the sum of the tallies taken so many times."""
    sums = {
        name: (weights @ np.array([it.sums.get(name, (0, 0)) for it in tallies], float)).tolist()
        for name in {name for it in tallies for name in it.sums}
    }
    buckets = {
        name: _weighted_buckets([it.buckets.get(name, {}) for it in tallies], weights)
        for name in {name for it in tallies for name in it.buckets}
    }
    for at in range(len(weights)):
        yield Tally(
            sums={name: pairs[at] for name, pairs in sums.items()},
            buckets={name: next(rows) for name, rows in buckets.items()},
        )


def _weighted_buckets(units: list[dict[int, int]], weights: Floats) -> Iterator[dict[int, int]]:
    keys = sorted({key for unit in units for key in unit})
    for row in weights @ np.array([[unit.get(key, 0) for key in keys] for unit in units], float):
        yield dict(zip(keys, row.astype(int).tolist(), strict=True))


def _difference(a: _Side, b: _Side, figure: str, best: float | None) -> Difference:
    found = Difference(a.whole[figure], b.whole[figure])
    if found.a is None or found.b is None:
        return found
    found.difference = change = round(found.b - found.a, 12)
    having = [side.having[figure.partition(".")[0]] for side in (a, b)]
    drawn = np.array([a.resampled[figure], b.resampled[figure]])
    drawn, sizes = drawn[:, np.isfinite(drawn).all(axis=0)], np.array([a.support(figure), b.support(figure)])
    if sizes.min() < 2 or drawn.shape[1] < 2:
        return found

    # Resampling understates the spread of a few sessions, which Student's t and n / (n - 1) make good.
    freedom, variances = float(sizes.min() - 1), drawn.var(axis=1)
    if not (having[0] & having[1]).any() and variances.any():
        freedom = variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum()  # Welch's
    reach = _students_t(freedom) * np.sqrt(sizes.min() / (sizes.min() - 1))
    margin = float(reach * np.std(drawn[1] - drawn[0]))
    found.low, found.high = round(change - margin, 12), round(change + margin, 12)
    if found.low > 0 or found.high < 0:
        found.verdict = "different"
        if best is not None:
            loss = round(abs(found.b - best) - abs(found.a - best), 12)
            # Two figures on either side of the best may differ, and be as good as each other.
            astride = (found.a - best) * (found.b - best) < 0
            if not astride or abs(loss) > reach * np.diff(abs(drawn - best), axis=0).std():
                found.verdict = "worse" if loss > 0 else "better"
    return found


def _students_t(freedom: float) -> float:
    """The 97.5th percentile. As t = √freedom · tan(angle), the angle has the density cos^(freedom - 1)."""
    edges = np.linspace(0, np.pi / 2, 4001)
    mass = np.cumsum(np.cos((edges[:-1] + edges[1:]) / 2) ** (freedom - 1))
    return float(np.sqrt(freedom) * np.tan(np.interp(0.95, mass / mass[-1], edges[1:])))
