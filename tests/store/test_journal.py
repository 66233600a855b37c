"""Open records are amended, not written again, and read back the same either way."""

import sqlite3
from contextlib import suppress
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from zstandard import decompress

from asrwatch.core import reports, scribe
from asrwatch.core.utterances import texts as texts_of
from harness.bench import Bench
from harness.events import end, final, partial, reference

texts = st.lists(st.sampled_from(["a", "b", "好"]), min_size=1, max_size=4).map(" ".join)
fields = {
    "session": st.sampled_from("st"),
    "utterance": st.sampled_from([None, 1, 2]),
    "t": st.integers(0, 9),
}
events = st.one_of(
    *[st.builds(partial, texts, **fields)] * 2,
    st.builds(partial, texts, labels=st.sampled_from([None, None, {"engine": "e"}]), **fields),
    st.builds(final, texts, **fields),
    st.builds(reference, texts, **fields),
    st.builds(end, session=fields["session"]),
)


def stored(bench):
    """All that a query can show."""
    return [
        (
            replace(reports.session_scores(session, bench.plugins), last_event=0),  # which a restart moves
            session.waiting,
            [
                (reports.utterance_scores(session.id, it, bench.plugins), it.changes, it.notes)
                for it in bench.reader.utterances(session.serial)
            ],
        )
        for session in bench.reader.sessions()
    ]


def journal(bench):
    return b"".join(decompress(row) for [row] in bench.db.execute("SELECT amendments FROM journal"))


@patch.multiple(scribe, PAGE=2, _SLACK=100)
@given(
    st.lists(
        st.tuples(events, st.sampled_from(["", "", "", "wait", "crash", "idle", "fail"])),
        min_size=5,
        max_size=25,
    )
)
def test_amended_records_equal_those_written_whole(timeline):
    amended, whole = Bench(live=True), Bench(live=True)
    for event, mishap in timeline:
        for bench in amended, whole:
            bench.now += 40 * (mishap == "wait")
            bench.feed(event)
            if mishap == "idle":
                bench.idle()
        whole.engine._ledger.scribe.clear([0])
        whole.commit()
        amended.db.execute(f"PRAGMA query_only = {mishap == 'fail'}")
        with suppress(sqlite3.OperationalError):
            amended.commit()
            assert stored(amended) == stored(whole)
        if mishap == "crash":
            amended.restart()
            whole.restart()
    assert not journal(whole)


def test_a_page_that_filled_in_the_journal_outlasts_two_crashes():
    bench = Bench()
    for some in range(1, 100), range(100, 200), (), range(200, 201):
        bench.scores(*(partial(f"word {number}") for number in some))
        if some != range(1, 100):
            bench.restart()
    [record] = bench.reader.utterances(1)
    assert list(texts_of(record.changes)) == [f"word {number}" for number in range(1, 201)]


def test_a_commit_holds_what_is_new_however_much_came_before():
    bench, sizes = Bench(), []
    for words in range(1, 400):
        bench.feed(partial("word " * words, t=words**1.5))
        commit = bench.commit()
        sizes += [len(row) for _, row in commit.journal]
    assert len(sizes) > 350
    assert max(sizes) < 1.5 * min(sizes)


def test_the_journal_empties_in_silence_at_an_end_at_an_erasure_and_after_a_crash():
    def wait(bench):
        bench.now += 40

    def crash(bench):
        bench.restart()

    def finish(bench):
        bench.feed(end(session="call"), end(session="neighbour"))

    for happening in wait, crash, finish, lambda bench: bench.engine.erase("call"):
        bench = Bench(live=True)
        for text in "my", "my secret":
            bench.scores(partial(text, session="call"), partial(text.upper(), session="neighbour"))
        assert b"secret" in journal(bench)
        happening(bench)
        bench.commit()
        assert not journal(bench)
        assert bench.utterances()[-1]["text"] == "MY SECRET"


def test_a_reference_that_waits_is_not_stored_again_with_each_partial():
    bench = Bench()
    for events in [reference("the truth"), partial("a")], [partial("a b")], [partial("a b c")]:
        bench.scores(*events)
    assert b"truth" not in journal(bench)
