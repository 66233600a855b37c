"""How right the partials were. A partial covers only the start of the speech, so it is compared with the
prefix of a target that is nearest to it. At distance d from a prefix of length N, it adds N - d of N.

For `查找` / `查找文` / `查找文四` / `查找文泗幼儿园` and the final `查找文祠幼儿园`, each partial
against the next gives (d, N) = (0,2) (0,3) (1,3) (1,7), or 13/15. Against the final, the third is (1,4),
which makes 14/16.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import accumulate
from typing import Annotated, Any, TypeVar

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray
from rapidfuzz.distance.Prefix import similarity as common_prefix

from asrwatch.api import (
    Comparison,
    Metric,
    Nearest,
    Out,
    Outs,
    Ratio,
    Revision,
    Settings,
    Slices,
    Step,
    Tokens,
    hookimpl,
    search_pairs,
    search_targets,
)

ADJACENT = Ratio("adjacent_similarity", "How much of each partial the next result keeps", best=1)
ADJACENT_REF = Ratio("adjacent_similarity_ref", "The same, with the reference in the final's place", best=1)
AGREEMENT = Ratio("partial_agreement", "How well the partials match the final", best=1)
ACCURACY = Ratio("partial_accuracy", "How well the partials match the reference", best=1)

# A search of more cells than this is deferred. Half an hour of speech in one utterance has so many.
_HEAVY = 120_000_000

Chain = list[Tokens]  # results, each of which is compared with the next
History = tuple[list[Revision], Tokens]  # an utterance's partials, and their target
Sums = NDArray[np.int64]  # N - d, and N, each for every group
Group = TypeVar("Group", Chain, History)


class PrefixSettings(Settings, frozen=True):
    step: Annotated[int, Meta(ge=1, le=10**6, description="Try only every step-th prefix, and the whole")] = 1


class NearestPrefix(Metric):
    name = "nearest_prefix"
    settings = PrefixSettings()
    scores = (ADJACENT, ADJACENT_REF, AGREEMENT, ACCURACY)
    plain_notes = True
    streams_only = True
    deadline = 600.0

    def on_runs(self, runs: Sequence[list[Step]], outs: Outs) -> Slices[None]:
        chains = [[step.after for step in run if not step.final] for run in runs]
        for results, run in zip(chains, runs, strict=True):
            if before := run[0].before:
                results.insert(0, before)
        deferred = _heavy_chains(chains)
        sums = yield from self._add(ADJACENT, self._in_chains, deferred, chains, outs)
        # These pairs serve again when a reference comes, unless some were deferred.
        for run, right, length in zip(runs, *sums.tolist(), strict=True):
            notes = run[0].utterance.notes
            so_far = notes.get(self.name, (0, 0))
            notes[self.name] = so_far and (so_far[0] + right, so_far[1] + length)
        for at in deferred:
            runs[at][0].utterance.notes[self.name] = None

    def on_finals(self, steps: Sequence[Step], outs: Outs) -> Slices[None]:
        chains = [[step.before, step.after] if step.before else [] for step in steps]
        yield from self._add(ADJACENT, self._in_chains, _heavy_chains(chains), chains, outs)
        histories = [(step.utterance.partials, step.after) for step in steps]
        yield from self._add(AGREEMENT, self._to_targets, _heavy_histories(histories), histories, outs)

    def on_references(self, comparisons: Sequence[Comparison], outs: Outs) -> Slices[None]:
        histories = [(it.utterance.partials[:], it.reference) for it in comparisons]
        yield from self._add(ACCURACY, self._to_targets, _heavy_histories(histories), histories, outs)
        chains, known = [], list[int]()
        for comparison in comparisons:
            utterance = comparison.utterance
            between = not comparison.rewritten and utterance.notes.get(self.name, (0, 0))
            if between:
                partials = [utterance.last_partial] if utterance.partials else []
            else:
                partials = list(accumulate(utterance.partials, _revised, initial=""))[1:]
            chains.append([*partials, comparison.reference])
            known += between or (0, 0)
        outs.add(ADJACENT_REF, known[::2], known[1::2])
        yield from self._add(ADJACENT_REF, self._in_chains, _heavy_chains(chains), chains, outs)

    def compute(self, jobs: Sequence[Any]) -> Slices[list[Sums]]:
        results = []
        for _, search in jobs:
            results.append((yield from search()))
        return results

    def on_result(self, job: Any, result: Sums, out: Out) -> None:
        out.add(job[0], *result[:, 0])

    def _add(
        self,
        score: Ratio,
        search: Callable[[list[Group]], Slices[Sums]],
        heavy: list[int],
        groups: list[Group],
        outs: Outs,
    ) -> Slices[Sums]:
        """Adds and returns each group's sums. Those of the `heavy` ones come later."""
        for at in heavy:
            self.defer((score, partial(search, [groups[at]])), outs[at])
        light = np.delete(np.arange(len(groups)), heavy)
        sums = np.zeros((2, len(groups)), np.int64)
        sums[:, light] = yield from search([groups[at] for at in light] if heavy else groups)
        outs.add(score, *sums)
        return sums

    def _in_chains(self, chains: list[Chain]) -> Slices[Sums]:
        partials = [result for results in chains for result in results[:-1]]
        targets = [result for results in chains for result in results[1:]]
        nearest = yield from search_pairs(partials, targets, step=self.settings.step)
        return _sums(nearest, [len(results) - 1 if results else 0 for results in chains])

    def _to_targets(self, groups: list[History]) -> Slices[Sums]:
        histories, targets = [it[0] for it in groups], [it[1] for it in groups]
        nearest = yield from search_targets(histories, targets, step=self.settings.step)
        return _sums(nearest, map(len, histories))


def _revised(before: Tokens, revision: Revision) -> Tokens:
    return before[: revision.kept] + revision.added


def _heavy_chains(chains: list[Chain]) -> list[int]:
    def cells(one: Tokens, other: Tokens) -> int:
        return (len(one) - (same := common_prefix(one, other))) * (len(other) - same)

    long = [at for at, results in enumerate(chains) if results and len(results[0]) + len(results[-1]) >= 400]
    return [at for at in long if sum(map(cells, chains[at], chains[at][1:])) >= _HEAVY]


def _heavy_histories(histories: list[History]) -> list[int]:
    return [
        at
        for at, (partials, target) in enumerate(histories)
        if len(target) >= 200 and len(target) * sum([len(it.added) for it in partials]) >= _HEAVY
    ]


def _sums(nearest: Nearest, sizes: Iterable[int]) -> Sums:
    so_far = np.zeros((2, len(nearest.lengths) + 1), np.int64)
    np.cumsum([nearest.lengths - nearest.distances, nearest.lengths], axis=1, out=so_far[:, 1:])
    return np.diff(so_far[:, [0, *accumulate(sizes)]])


@hookimpl
def asrwatch_metrics() -> list[type[Metric]]:
    return [NearestPrefix]
