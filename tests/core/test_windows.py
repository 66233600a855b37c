from math import ceil

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from asrwatch.protocol import DistributionScore
from harness.bench import Bench, score
from harness.events import final, ratio


@pytest.mark.parametrize(("window", "span"), [("1m", 60), ("5m", 300), ("1h", 3600)])
def test_a_window_expires_on_the_clock_even_in_silence(window, span):
    bench = Bench(live=True)
    bench.scores(final("a", t=1.1, end=1))
    bench.now += span / 2
    bench.scores(final("b c", t=2.7, end=2))
    bench.now += span / 2
    assert ratio(bench.scores(window=window), "upwr") == [0, 3]
    bench.now += span / 60
    later = bench.scores(window=window)
    assert ratio(later, "upwr") == [0, 2]
    assert later["metrics"]["final_latency"]["p50"] == pytest.approx(0.7, rel=0.02)
    bench.now += span / 2
    assert bench.scores(window=window) == Bench().scores()
    assert not bench.windows.total(window, bench.now)
    assert ratio(bench.scores(), "upwr") == [0, 3]


@given(st.lists(st.floats(-1, 1) | st.floats(-1e5, 1e5), min_size=1, max_size=120))
def test_percentiles_are_right_to_two_percent_or_five_milliseconds(values):
    finals = [final("a", t=value, end=0) for value in values]
    summary = msgspec.convert(score(*finals)["metrics"]["final_latency"], DistributionScore)
    assert (summary.count, summary.mean) == (len(values), pytest.approx(sum(values) / len(values), abs=1e-6))
    for percent in (50, 95, 99):
        exact = sorted(values)[ceil(len(values) * percent / 100) - 1]
        assert getattr(summary, f"p{percent}") == pytest.approx(exact, rel=0.02, abs=0.005)
