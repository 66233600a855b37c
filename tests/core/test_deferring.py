"""Deferred jobs count as if they had been done on the spot, however late their results come."""

from hypothesis import given
from hypothesis import strategies as st

from asrwatch.api import Bins, Derived, Metric, Ratio
from asrwatch.core.slices import finished
from asrwatch.protocol import DerivedScore
from harness.bench import Bench, plugins
from harness.events import end, final, ratio, reference

LENGTH, GRADED = Ratio("length", ""), Ratio("graded_length", "")
SQUARES, SIZES = Ratio("squares", "", hidden=True), Bins("sizes", "")


class Slow(Metric):
    scores = (
        LENGTH,
        GRADED,
        SQUARES,
        SIZES,
        Derived("sum_of_squares", "", derive=lambda pooled: DerivedScore(pooled["squares"].numerator)),
        Derived("largest", "", derive=lambda pooled: DerivedScore(max(pooled["sizes"], default=None))),
    )

    def on_final(self, step, out):
        self.defer((step.text_after, step.utterance.notes, None), out)

    def on_reference(self, comparison, out):
        self.defer(("", comparison.utterance.notes, len(comparison.reference)), out)

    def compute(self, jobs):
        return [len(text) for text, _, _ in jobs]

    def on_result(self, job, result, out):
        _, notes, words = job
        if words is None:
            notes[self.name] = result
            out.add(LENGTH, result)
        else:
            out.add(GRADED, notes.get(self.name, -1), words)
            out.put(SIZES, words)

    def on_summary(self, summary, out):
        out.add(SQUARES, summary.totals.sums.get("graded_length", [0])[0] ** 2)


WITH_SLOW = plugins(Slow)

ids, texts = st.sampled_from("12"), st.sampled_from(["a", "bb c", "d e ff"])
sessions = st.sampled_from("st")
events = st.one_of(
    st.builds(final, texts, utterance=ids, session=sessions),
    st.builds(reference, texts, utterance=ids, session=sessions, targeted=st.booleans()),
    st.builds(reference, texts, session=sessions),
    st.builds(end, session=sessions),
)


@given(st.lists(st.tuples(events, st.booleans(), st.booleans()), max_size=14))
def test_late_results_give_the_same_scores(timeline):
    prompt, late, running = Bench(WITH_SLOW), Bench(WITH_SLOW, inline=False), []
    for event, commit, deliver in timeline:
        for bench in (prompt, late):
            bench.feed(event)
            bench.engine.score()
        running += late.engine.backlog.take()
        if commit:
            late.commit()
        while deliver and running:
            finished(running[0].computing())
            late.engine.backlog.deliver(running.pop(0))
    for batch in running:
        finished(batch.computing())
        late.engine.backlog.deliver(batch)
    late.engine.backlog.run_inline()
    assert late.scores() == prompt.scores()
    assert late.utterances() == prompt.utterances()
    assert not prompt.scores()["counts"]["plugin_errors"]


def test_a_summary_follows_corrections_and_hidden_scores_stay_hidden():
    bench = Bench(WITH_SLOW)
    bench.scores(final("abc", utterance="1", reference="a b c d"), final("de", utterance="2"), end())
    scores = bench.scores(reference("x", utterance="2"), reference("x y", utterance="1"))
    assert ratio(scores, "graded_length") == [5, 3]
    assert [scores["metrics"][name]["value"] for name in ("sum_of_squares", "largest")] == [25, 2]
    assert not {"squares", "sizes"} & scores["metrics"].keys()


def test_jobs_past_their_deadline_are_counted_and_let_go():
    bench = Bench(plugins(Slow), inline=False)
    bench.scores(final("a"))
    [hung] = bench.engine.backlog.take()
    bench.scores(final("b"), end())
    bench.now += Slow.deadline + 1
    bench.commit()
    assert bench.plugins.health.state("slow") == "stuck"
    finished(hung.computing())
    bench.engine.backlog.deliver(hung)
    assert (bench.plugins.health.missed["slow"], ratio(bench.scores(), "length")) == (2, [0, 0])
    assert not bench.engine._roster.sessions


def test_a_job_that_fails_takes_no_other_with_it():
    class Picky(Slow):
        def compute(self, jobs):
            return [int(text) for text, _, _ in jobs]

    scores = Bench(plugins(Picky)).scores(final("1"), final("b"), final("2"))
    assert (scores["counts"]["plugin_errors"], ratio(scores, "length")) == (1, [3, 2])


def test_a_job_given_a_whole_batch_of_outs_is_the_metrics_own_error():
    class Hasty(Slow):
        def on_finals(self, steps, outs):
            self.defer(("", {}, None), outs)

    assert Bench(plugins(Hasty), inline=False).scores(final("a"))["counts"]["plugin_errors"] == 1
