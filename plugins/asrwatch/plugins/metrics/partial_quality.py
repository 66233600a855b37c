"""One figure for the partials, from 0 to 100: a weighted mean of three pooled scores, each held to 0…1.

Smoothness 2, adjacent similarity 0.9 and agreement 0.7 give (1/2 + 0.9 + 0.7) / 3: 70, a C. The figure says
nothing of words that the engine missed, so it is no measure of accuracy.
"""

from bisect import bisect_right
from collections.abc import Mapping
from functools import partial
from typing import Annotated

from msgspec import Meta

from asrwatch.api import Derived, Metric, Settings, hookimpl
from asrwatch.protocol import DerivedScore, RatioScore, Score

Weight = Annotated[float, Meta(ge=0, le=1e6)]


class QualitySettings(Settings, frozen=True):
    weights: Annotated[
        tuple[Weight, Weight, Weight],
        Meta(description="Of smoothness, similarity, and agreement or accuracy"),
    ] = (1, 1, 1)
    grades: Annotated[
        tuple[float, float, float, float], Meta(description="The least scores for A, B, C and D; below is F")
    ] = (90, 80, 70, 60)

    def __post_init__(self) -> None:
        if not any(self.weights):
            raise ValueError("`weights` must not all be 0")
        if list(self.grades) != sorted(self.grades, reverse=True):
            raise ValueError("`grades` must go from the highest to the lowest")


class PartialQuality(Metric):
    name = "partial_quality"
    settings = QualitySettings()

    def __init__(self) -> None:
        self.scores = (
            Derived(
                "partial_quality",
                "Smoothness, similarity and agreement in one figure; not accuracy",
                best=100,
                derive=partial(self._quality, "adjacent_similarity", "partial_agreement"),
            ),
            Derived(
                "partial_quality_ref",
                "The same, against references",
                best=100,
                derive=partial(self._quality, "adjacent_similarity_ref", "partial_accuracy"),
            ),
        )

    def _quality(self, similarity: str, agreement: str, pooled: Mapping[str, Score]) -> DerivedScore:
        total, weights = 0.0, self.settings.weights
        for name, weight in ("smoothness", weights[0]), (similarity, weights[1]), (agreement, weights[2]):
            score = pooled.get(name)  # its plugin may be turned off
            if type(score) is RatioScore and (value := score.value) is not None:
                # None but smoothness can pass 1, and too large a step is as bad as too small a one.
                total += weight / value if value > 1 else weight * value if value > 0 else 0
            elif weight:
                return DerivedScore(None)
        value = round(100e9 * total / sum(weights)) / 1e9
        return DerivedScore(value, grade="FDCBA"[bisect_right(self.settings.grades[::-1], value)])


@hookimpl
def asrwatch_metrics() -> list[type[Metric]]:
    return [PartialQuality]
