"""The error rate of all traffic, from a head's expected errors and references for some sessions.

This is prediction-powered inference. The sample's own error rate is moved by how much worse the head
expects all traffic to be than the sample. That shift is weighted by how well the head's expectations track
the real errors from session to session, so a head that knows nothing leaves the sample's rate as it is.

If the sample has 30% errors, and the head expects 20% there and 22% overall, with a weight of 1, the
estimate is 32%. Errors cluster by speaker, so the variance is taken between sessions.
"""

from collections.abc import Mapping
from itertools import combinations_with_replacement
from math import sqrt
from statistics import NormalDist

import numpy as np

from asrwatch.api import Derived, Out, Ratio, Summary
from asrwatch.protocol import DerivedScore, RatioScore

LEAST_SESSIONS = 20

# An utterance's size is its tokens and one more, so that an empty one weighs something.
EXPECTED = Ratio("expected_errors", "Errors that the head expects, over size", hidden=True)
SAMPLE_EXPECTED = Ratio("sample_expected_errors", "The same, where there is a reference", hidden=True)
SAMPLE_ERRORS = Ratio("sample_errors", "The errors there, over reference tokens", hidden=True)

# A session is (1, errors, reference tokens, expected errors, size). The products of each two of these add
# up over sessions, and give every sum, variance and covariance. A ratio holds two of the fifteen.
_PAIRS = list(combinations_with_replacement(range(5), 2))
_MOMENTS = [Ratio(f"sample_moments_{at}", "Products of a session's sums", hidden=True) for at in range(8)]

_Z = NormalDist().inv_cdf(0.975)


def add_session(summary: Summary, out: Out) -> None:
    """Adds the moments of one session, if it has references."""
    sums = *summary.sums(SAMPLE_ERRORS), *summary.sums(SAMPLE_EXPECTED)
    if sums[1] or sums[3]:
        session = (1, *sums)
        products = [session[a] * session[b] for a, b in _PAIRS]
        for score, first, second in zip(_MOMENTS, products[::2], [*products[1::2], 0], strict=True):
            out.add(score, first, second)


def estimate(pooled: Mapping[str, RatioScore]) -> DerivedScore:
    """The error rate with its 95% interval. Null with too few sessions, or where no head scored."""
    sessions = pooled[_MOMENTS[0].name].numerator
    if sessions < LEAST_SESSIONS:
        return DerivedScore(None)
    errors, spoken, expected, size, all_expected, all_size, *products, _ = (
        side
        for score in (SAMPLE_ERRORS, SAMPLE_EXPECTED, EXPECTED, *_MOMENTS)
        for side in (pooled[score.name].numerator, pooled[score.name].denominator)
    )
    moments = np.zeros((5, 5))
    for (a, b), product in zip(_PAIRS, products, strict=True):
        moments[a, b] = moments[b, a] = product
    whole_spoken = moments[0, 2]  # differs from `spoken` where a session reaches outside the window
    if min(spoken, whole_spoken, size, all_expected, all_size) <= 0:
        return DerivedScore(None)

    # How far a session's real and expected errors lie from the sample's rates, as mixes of its five sums.
    real = np.array([0, 1, -errors / spoken, 0, 0])
    guess = np.array([0, 0, 0, 1, -expected / size])
    spread, shift = float(guess @ moments @ guess), all_expected / all_size * size - expected
    informative = spread > 1e-9 * moments[3, 3]  # else it is only rounding
    weight = max(float(real @ moments @ guess) / spread, 0) if informative else 0
    value = max(errors + weight * shift, 0) / spoken

    residual = real - weight * guess
    squares = max(float(residual @ moments @ residual), 1)  # a sample without errors does not rule them out
    unseen = max(1 - size / all_size, 0)
    doubt_of_weight = shift**2 / spread if weight else 0
    variance = squares / (sessions - 2) * (sessions * unseen + doubt_of_weight) / (spoken * whole_spoken)
    margin = _student(sessions - 2) * sqrt(variance)
    return DerivedScore(round(value, 6), round(max(value - margin, 0), 6), round(value + margin, 6))


ERROR_RATE = Derived(
    "estimated_error_rate",
    "The error rate of all traffic, from a sample",
    0,
    derive=estimate,
    pooled_only=True,
)
SCORES = (ERROR_RATE, EXPECTED, SAMPLE_EXPECTED, SAMPLE_ERRORS, *_MOMENTS)


def _student(freedom: float) -> float:
    """The 97.5th percentile of Student's t, by its Cornish-Fisher series: right to 0.001 from 18 degrees."""
    return _Z + (_Z**3 + _Z) / (4 * freedom) + (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / (96 * freedom**2)
