"""The estimated error rate, and the live measures of a head."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import log_loss, roc_auc_score

from asrwatch.api import Out, Summary, Tally, load_plugins
from asrwatch.core.packing import Names, Table
from asrwatch.core.pool import Pool
from asrwatch.core.sheets import Sheet
from asrwatch.plugins.confidence import estimate
from asrwatch.plugins.confidence.quality import Outcomes
from harness.bench import Bench, built_in
from harness.events import end, final, partial, reference

SAID = "a b c d e f g h i j"


@pytest.fixture
def bench(write_head):
    """Its head's logit is the engine's, and it expects ten errors times the engine's doubt."""
    graph = """(float[B, 2] utterances) => (float[B, 1] logit, float[B, 1] errors) {
        logit, sure = Split<axis = 1>(utterances)
        one = Constant<value_float = 1.0>() ten = Constant<value_float = 10.0>()
        doubt = Sub(one, sure) errors = Mul(doubt, ten)
    }"""
    path = write_head(graph, inputs={"utterances": ["engine_logit", "engine_confidence"]})
    return Bench(load_plugins(settings={"confidence": {"heads": [{"path": path}]}}))


def call(name, errors, expected, *, graded=True, **fields):
    """A session of one ten-word utterance."""
    heard = " ".join(["x"] * errors + SAID.split()[errors:])
    yield final(heard, session=str(name), utterance="u", confidence=1 - expected / 10, **fields)
    yield end(session=str(name))
    if graded:
        yield reference(SAID, session=str(name), utterance="u")


def calls(errors, expected, graded):
    pairs = enumerate(zip(errors, expected, strict=True))
    return [event for at, pair in pairs for event in call(at, *pair, graded=at < graded)]


def estimated(scores):
    return scores["metrics"]["estimated_error_rate"]


def test_it_takes_twenty_sessions_with_fair_references(bench):
    assert estimated(bench.scores(*calls([2] * 30, [1] * 30, graded=19))) == {"value": None}
    assert estimated(bench.scores(reference("z", session="19", targeted=True))) == {"value": None}
    assert estimated(bench.scores(reference(SAID, session="20")))["value"] == 0.2
    bench.now += 400
    assert estimated(bench.scores(window="5m")) == {"value": None}


def test_a_biased_head_is_corrected(bench):
    errors = [2, 4] * 10 + [8] * 20
    found = estimated(bench.scores(*calls(errors, [each / 2 for each in errors], graded=20)))
    assert found["value"] == pytest.approx(0.55)
    assert found["low"] < 0.55 < found["high"] < 0.6


def test_it_is_the_regression_estimator(bench):
    rng = np.random.default_rng(0)
    expected = rng.integers(1, 6, 80)
    errors = expected + rng.integers(0, 4, 80)
    found = estimated(bench.scores(*calls(errors.tolist(), expected.tolist(), graded=25)))

    x, y = expected[:25] / 10, errors[:25] / 10
    line, shift = stats.linregress(x, y), expected.mean() / 10 - x.mean()
    noise = np.sum((y - line.intercept - line.slope * x) ** 2) / 23
    error = np.sqrt(noise * (1 / 25 - 1 / 80) + (shift * line.stderr) ** 2)
    middle, margin = y.mean() + line.slope * shift, stats.t.ppf(0.975, 23) * error
    assert found == pytest.approx(
        {"value": middle, "low": middle - margin, "high": middle + margin}, abs=1e-5
    )


@pytest.mark.parametrize("expected", [[3] * 40, [5, 1] * 10 + [9] * 20], ids=["constant", "backwards"])
def test_a_useless_head_leaves_the_samples_rate(bench, expected):
    assert estimated(bench.scores(*calls([1, 5] * 20, expected, graded=20)))["value"] == 0.3


def test_a_sample_without_errors_still_has_an_interval(bench):
    found = estimated(bench.scores(*calls([0] * 99, [1] * 99, graded=20)))
    assert found["low"] == found["value"] == 0 < found["high"]


def test_with_every_reference_it_is_the_error_rate(bench):
    unscored = [
        *call("german", 9, 1, labels={"language": "de"}),
        *(partial("a", session="cut"), end(session="cut"), reference(SAID, session="cut")),
        *(end(session="deaf"), reference(SAID, session="deaf")),
    ]
    scores = bench.scores(*calls([1, 2] * 10, [2, 5] * 10, graded=20), *unscored)
    rate = pytest.approx(scores["metrics"]["error_rate"]["value"], abs=1e-6)
    assert estimated(scores) == {"value": rate, "low": rate, "high": rate}


def test_there_is_none_for_a_language_that_no_head_lists(bench):
    events = [event for at in range(20) for event in call(at, 1, 1, labels={"language": "de"})]
    assert estimated(bench.scores(*events)) == {"value": None}


def test_an_utterance_that_resumes_counts_once(bench):
    bench.feed(partial("a", utterance="u"))
    bench.idle()
    bench.scores(final("a b", utterance="u", confidence=0.7, reference="a b"))
    [session] = bench.reader.sessions()
    assert session.tally.sums["expected_errors"] == session.tally.sums["sample_expected_errors"] == [3, 3]


def test_the_interval_covers_when_errors_cluster_by_session():
    rng = np.random.default_rng(0)
    spoken = rng.integers(20, 200, 400)
    difficulty = rng.beta(2, 6, 400)
    errors, expected = rng.binomial(spoken, difficulty), spoken * difficulty * rng.lognormal(0.4, 0.25, 400)
    held = 0
    for _ in range(300):
        chosen, names = rng.choice(400, 20, replace=False), Names()
        sheet = Sheet({score.name: names[score.name] for score in estimate.SCORES})
        sheet.outs.append(out := Out(sheet, 0))
        out.add(estimate.EXPECTED, expected.sum(), spoken.sum())
        sessions = [
            names.pack(
                Tally(
                    sums={
                        "sample_errors": [errors[at], spoken[at]],
                        "sample_expected_errors": [expected[at], spoken[at]],
                    }
                )
            )
            for at in chosen
        ]
        for row in range(20):
            estimate.add_session(Summary(None, Table(sessions, names), row), out)
        [(_, moments)] = sheet.close(pytest.fail)
        total = names.unpack(b"".join(sessions + moments))
        found = Pool([total], built_in())["estimated_error_rate"]
        held += found.low <= errors.sum() / spoken.sum() <= found.high
    assert 0.9 <= held / 300 < 0.99


def test_the_live_measures_follow_a_corrected_reference(bench):
    said = [(0, 0.95), (2, 3.95), (3, 2.95), (9, 7.95)]  # errors, and ten times the doubt
    metrics = bench.scores(*calls(*zip(*said, strict=True), graded=4))["metrics"]
    assert metrics["confidence_auroc"]["value"] == 0.75
    assert metrics["confidence_calibration_error"]["value"] == pytest.approx(
        (0.095 + 0.395 + 0.705 + 0.205) / 4
    )
    corrected = bench.scores(reference("x x x d e f g h i j", session="2", utterance="u"))
    assert corrected["metrics"]["confidence_auroc"]["value"] == 1


@given(st.lists(st.tuples(st.integers(1, 19), st.booleans()), max_size=30))
def test_the_measures_are_scikit_learns(pairs):
    said, good = (np.array(side) for side in zip(*pairs, (5, True), (5, False), strict=True))
    outcomes = Outcomes.of(said / 20, good)
    assert outcomes.auroc() == pytest.approx(roc_auc_score(good, said))
    constant = log_loss(good, np.full(len(good), good.mean()))
    assert outcomes.nce() == pytest.approx(1 - log_loss(good, said / 20) / constant, abs=1e-9)
