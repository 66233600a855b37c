import pytest

from asrwatch.core.intake import REUSE_ID_AFTER
from asrwatch.core.limits import Limits
from asrwatch.core.slices import finished
from harness.bench import Bench, score
from harness.events import end, event, final, partial, ratio, utterance


def counts(scores):
    return {name: number for name, number in scores["counts"].items() if number}


@pytest.fixture(params=["in one batch", "with commits", "with restarts"])
def play(request):
    """Scores events. Whatever comes between them must make no difference."""

    def play(*events):
        bench = Bench(live=True)
        for one in events:
            bench.idle() if one == "idle" else bench.feed(one)
            if request.param != "in one batch":
                bench.commit()
            if request.param == "with restarts":
                bench.restart()
        return bench.scores()

    return play


def test_a_second_final_is_a_duplicate_and_a_partial_after_it_is_late(play):
    scores = play(final("a", utterance=1), final("b c", utterance="1"), partial("d", utterance=1))
    assert counts(scores) == {"events": 1, "sessions": 1, "utterances": 1, "duplicates": 1, "dropped": 1}
    assert ratio(scores, "upwr") == [0, 1]


def test_without_ids_the_same_words_twice_are_two_utterances(play):
    assert counts(play(final("Yes."), final("Yes."))) == {"events": 2, "sessions": 1, "utterances": 2}


def test_utterances_with_ids_may_overlap(play):
    a, b = utterance("a", "a b", utterance="a"), utterance("x", "x y", utterance="b")
    assert ratio(play(a[0], b[0], a[1], b[1]), "upwr") == [0, 4]


def test_an_id_on_the_final_alone_names_the_open_utterance(play):
    scores = play(partial("a"), final("a b", utterance="u"), partial("c"), final("a b", utterance="u"))
    assert counts(scores) == {"events": 3, "sessions": 1, "utterances": 2, "duplicates": 1}
    assert ratio(scores, "upwr") == [0, 3]


def test_seq_finds_duplicates_also_after_the_end(play):
    events = [partial("a", seq=0), final("a", seq=1), end(seq=2)]
    scores = play(events[0], *events, *events)
    assert counts(scores) == {"events": 3, "sessions": 1, "utterances": 1, "duplicates": 4}


def test_seq_is_per_session_and_producer(play):
    scores = play(final("a", seq=0), final("a", seq=0, producer="new"), final("a", seq=0, session="other"))
    assert counts(scores) == {"events": 3, "sessions": 2, "utterances": 3}


def test_gaps_are_the_numbers_still_missing(play):
    assert play(final("a", seq=1), final("a", seq=5), final("a", seq=3))["counts"]["gaps"] == 2


def test_idling_out_abandons_the_open_utterance(play):
    scores = play(partial("a b"), "idle", final("c"))
    assert ratio(scores, "abandoned_rate") == [1, 2]
    assert ratio(scores, "upwr") == [0, 3]


def test_a_final_that_comes_after_all_takes_back_the_abandonment(play):
    events = [event("reference", text="a b", utterance="u"), *utterance("a", "a b", utterance="u", t=20)]
    assert play(*events[:2], "idle", events[2], end()) == play(*events, end())


def test_a_session_that_goes_on_after_its_end_is_judged_once(play):
    scores = play(event("audio", seconds=30), end(), final("hello"), end())
    assert ratio(scores, "silent_session_rate") == [0, 1]
    assert scores["counts"]["sessions"] == 1


def test_only_the_silent_sessions_idle_out():
    bench = Bench(live=True)
    bench.feed(partial("a", session="old"))
    bench.now += 50
    bench.feed(partial("a", session="new"))
    bench.engine.expire(bench.now - 30, bench.now)
    assert ratio(bench.scores(), "abandoned_rate") == [1, 1]
    assert bench.engine.open_sessions == 1


def test_long_after_its_end_an_id_means_a_new_session():
    bench = Bench(live=True)
    own = final("a", utterance="1", seq=0, producer="p")
    bench.scores(own, final("b", utterance="2", seq=0), end())
    bench.now += REUSE_ID_AFTER + 1
    assert counts(bench.scores(own))["duplicates"] == 1  # a named producer never reuses a number
    scores = bench.scores(final("b", utterance="2", seq=0))
    assert counts(scores) == {"events": 4, "sessions": 2, "utterances": 3, "duplicates": 1}


def test_labels_hold_from_their_event_on_and_beat_the_origins():
    bench = Bench()
    bench.feed(final("a"), final("b c", labels={"language": "zh"}), labels={"language": "en", "engine": "e"})
    bench.feed(final("d e f"), labels={"language": "en"})
    groups = bench.scores(final("g", session="bare"), by=["engine", "language"])["groups"]
    assert [(list(group["labels"].values()), ratio(group, "upwr")[1]) for group in groups] == [
        (["", ""], 1),
        (["e", "en"], 1),
        (["e", "zh"], 5),
    ]


@pytest.mark.parametrize(
    ("bad", "field"),
    [
        ({"type": "final", "text": "a"}, "`session`"),
        (partial("好" * (Limits().utterance_tokens + 1), seq=1), "$.text"),
        (final("a", reference="好" * (Limits().utterance_tokens + 1), seq=1), "$.reference"),
        (final("a", labels={f"l{n}": "x" for n in range(32)}, seq=1), "$.labels"),
    ],
)
def test_what_the_engine_rejects_leaves_the_session_as_it_was(bad, field):
    good = [partial("a", seq=0, labels={"engine": "e"}), final("a b", seq=1)]
    bench = Bench()
    [rejection] = bench.feed(good[0], bad, good[1])
    assert field in rejection.error
    assert rejection.index == 1
    scores, expected = bench.scores(), score(*good)
    assert scores["metrics"] == expected["metrics"]
    assert scores["counts"] == expected["counts"] | {"rejected": 1}


def test_memory_holds_only_what_is_open():
    bench = Bench()
    bench.scores(
        final("a", utterance="1"),
        partial("b", utterance="2"),
        final("c", session="over"),
        end(session="over"),
    )
    [session] = bench.engine._roster.sessions.values()
    assert list(session.by_id) == ["2"]
    assert len(session.utterances) == 1


def test_what_changes_while_a_commit_is_written_is_not_released():
    bench = Bench()
    bench.feed(partial("a", utterance="u"))
    commit = bench.engine.flush()
    bench.feed(final("a", utterance="u"), end())
    bench.writer.write(commit)
    bench.engine.release()
    assert bench.scores(final("a", utterance="u"))["counts"]["duplicates"] == 1


def test_a_long_utterance_is_stored_in_pages_and_resumes():
    events = utterance(*("word " * n + "x" for n in range(400)), utterance="u")
    bench = Bench()
    bench.scores(*events[:300])
    bench.restart()
    bench.feed(events[300])
    bench.commit()
    bench.feed(events[301])
    bench.commit()
    bench.engine.wind_up()
    commit = bench.commit()
    assert (commit.pages, len(commit.utterances[0].record) < 2000) == ([], True)
    late = event("reference", text="word " * 390, utterance="u")
    bench.scores(*events[302:])
    assert bench.scores(late) == score(*events, late)


def test_one_call_under_two_origins_is_two_sessions():
    bench = Bench()
    for text in ("a", "a b"):
        bench.feed(partial(text), labels={"engine": "x"})
        bench.feed(partial("y " + text), labels={"engine": "y"})
        bench.commit()
        bench.restart()
    assert [ratio(group, "upwr") for group in bench.scores(by=["engine"])["groups"]] == [[0, 2], [0, 3]]
    assert [session.id for session in bench.reader.sessions()] == ["s", "s@y"]


def test_a_duplicate_does_not_bring_back_old_labels():
    first = final("a", seq=1, labels={"e": "old"})
    scores = Bench().scores(first, final("b", seq=2, labels={"e": "new"}), first, final("c", seq=3), by=["e"])
    assert [group["counts"]["utterances"] for group in scores["groups"]] == [2, 1]


def test_audio_counts_under_the_labels_of_its_time():
    events = final("a b c", t=60, labels={"l": "en"}), final("好", t=120, labels={"l": "zh"})
    groups = Bench().scores(*events, by=["l"])["groups"]
    assert [ratio(group, "tokens_per_minute") for group in groups] == [[3, 1], [1, 1]]


def test_a_result_with_no_id_goes_to_the_latest_that_is_still_open(play):
    scores = play(partial("a", utterance="1"), final("b", utterance="2"), final("a c"))
    assert (scores["counts"]["utterances"], ratio(scores, "upwr")) == (2, [0, 3])


def test_numbers_that_do_not_count_up_cannot_overflow_the_store(play):
    scores = play(*(final("a", session=str(n), seq=seq) for n in range(4) for seq in (0, 2**63 - 1)))
    assert scores["counts"]["gaps"] == 4 * 10**6


def test_a_session_that_resumes_is_scored_as_if_it_had_never_stopped(play):
    events = event("reference", text="a b c"), event("audio", seconds=1), *utterance("b", "b c"), end()
    assert play(*events[:2], "idle", *events[2:]) == play(*events)
    assert ratio(play(*events[:2], "idle", events[2]), "error_rate") == [0, 0]


@pytest.mark.parametrize(("seconds", "minutes"), [((1, 30), 1.5), ((61, 120), 2)])
def test_a_new_producer_may_count_audio_from_its_own_start_or_go_on(play, seconds, minutes):
    later = (event("audio", seconds=number, producer="new") for number in seconds)
    assert ratio(play(event("audio", seconds=60, producer="old"), *later), "tokens_per_minute") == [
        0,
        minutes,
    ]


@pytest.mark.parametrize(
    ("sessions", "each", "ripe"), [(2000, 2, True), (1999, 2, False), (2000, 1, False), (2501, 2, False)]
)
def test_a_commit_is_ripe_when_some_of_many_sessions_have_had_their_turn(sessions, each, ripe):
    bench = Bench()
    bench.scores(*(event("audio", seconds=1, session=str(number)) for number in range(5000)))
    bench.feed(*(partial("a " * n, session=str(at)) for at in range(sessions) for n in range(1, each + 1)))
    assert bench.engine.ripe == ripe
    bench.commit()
    assert not bench.engine.ripe


def test_steps_scored_ahead_of_their_batch_count_the_same():
    events = [*utterance("a", "A", "a b", "c b d", reference="c b"), partial("e"), partial("e f"), end()]
    bench = Bench()
    for one in events:
        bench.feed(one)
        finished(bench.engine.stepping())
    assert bench.scores() == score(*events)
