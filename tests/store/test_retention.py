from contextlib import closing

import pytest

from asrwatch.api import load_plugins
from asrwatch.store import periods
from asrwatch.store.database import DataFolder
from asrwatch.store.entries import lot
from asrwatch.store.indexer import Indexer
from asrwatch.store.periods import DAY, HOUR
from asrwatch.store.ranking import Order, Ranking
from asrwatch.store.writer import Writer
from harness.bench import START, Bench
from harness.events import end, final, partial, ratio, reference, utterance


@pytest.fixture
def bench(tmp_path):
    with closing(DataFolder(tmp_path)) as folder:
        yield Bench(load_plugins(disable=["confidence"]), live=True, db=folder.connect())  # sizes are of text


def on_disk(folder):
    return b"".join(file.read_bytes() for file in folder.glob("asrwatch.db*"))


def settle(retention, now):
    for _ in range(20):  # each call does a bounded amount
        retention.enforce(now)


def events(bench, start, end):
    return sum(tally.counts.get("events", 0) for tally in bench.periods.between(start, end).values())


def test_old_text_is_gone_from_the_disk_and_its_tallies_stay(bench, tmp_path):
    bench.scores(*utterance(*(f"{n} elderberry" for n in range(200))), end())
    bench.scores(final("gooseberry", session="long", reference="blackberry"), partial("fig", session="long"))
    bench.now += 100
    before = bench.scores(final("quince", session="new"))
    bench.retention(text_seconds=50).enforce(bench.now)
    assert [word in on_disk(tmp_path) for word in (b"berry", b"fig", b"quince")] == [False, True, True]
    bench.restart()
    assert bench.scores() == before


def test_old_history_goes_and_the_grand_total_stays(bench):
    for _ in range(4):
        bench.now += 10 * DAY
        bench.scores(final("a"))
    bench.retention(tally_seconds=12 * DAY).enforce(bench.now)
    bench.restart()
    assert (events(bench, 0, bench.now + 1), bench.scores()["counts"]["events"]) == (2, 4)


@pytest.mark.parametrize(("most_bytes", "sample_is_whole"), [(900_000, True), (350_000, False)])
def test_for_room_the_oldest_go_first_and_the_sample_goes_last(bench, tmp_path, most_bytes, sample_is_whole):
    ids = [f"call-{number}" for number in range(150)]
    for id in ids:
        bench.now += 1
        bench.feed(*(final("word " * 600, session=id) for _ in range(3)), end(session=id))
        bench.commit()
    before = bench.scores()
    settle(retention := bench.retention(most_bytes=most_bytes, sample=0.2), bench.now)
    retention.scrub()
    assert 0.7 * most_bytes < len(on_disk(tmp_path)) - 32_768 <= most_bytes  # less SQLite's shared memory

    kept = {it.id: len(list(bench.reader.utterances(it.serial))) for it in bench.reader.sessions()}
    sample, others = ([id for id in ids if (lot(id) < 0.2) is chosen] for chosen in (True, False))
    for group in (sample, others):
        left = [id for id in group if id in kept]
        assert left == group[len(group) - len(left) :]
    assert {kept[id] for id in sample if id in kept} == {3}
    assert (sample[0] in kept, others[-1] in kept, others[0] in kept) == (
        sample_is_whole,
        sample_is_whole,
        False,
    )
    bench.restart()
    assert bench.scores() == before


def test_an_endless_session_gives_up_its_past(bench):
    for _ in range(100):
        bench.now += 1
        bench.scores(final("word " * 2000))
    settle(retention := bench.retention(most_bytes=600_000, sample=1), bench.now)
    numbers = [record.number for record in bench.reader.utterances(1)]
    assert retention.bytes <= 600_000 and numbers == list(range(numbers[0], 101)) and numbers[0] > 1


def test_when_the_history_is_too_large_its_oldest_minutes_become_hours(bench):
    for minute in range(0, 600, 5):
        bench.now = START + 60 * minute
        bench.feed(*(final("a", session=f"{n}", labels={"line": f"{n}"}) for n in range(10)))
        bench.commit()
    periods.roll_up(bench.db, bench.now + HOUR)
    size = periods.size(bench.db)
    settle(bench.retention(most_bytes=1.4 * size), bench.now)
    assert periods.size(bench.db) <= 0.7 * size
    assert (events(bench, START, START + 60), events(bench, bench.now, bench.now + 60)) == (120, 10)
    assert events(bench, 0, bench.now + 1) == 1200


def test_erasing_reaches_every_session_of_a_call_and_no_other(bench, tmp_path):
    for session in ("call", "call/1", "call-2", "call/x", "call@example.com"):
        word = "cherry" if session not in ("call", "call/1") else "berry"
        bench.feed(*utterance(*(f"{n} {word}" for n in range(200)), session=session), end(session=session))
        bench.feed(reference(word, session=session), reference(word, session=session, utterance="unknown"))
    bench.commit()
    bench.now += 1000  # so that the id starts a new session
    bench.feed(partial("berry", session="call"), labels={"engine": "a"})
    bench.feed(partial("berry", session="call"), labels={"engine": "b"})
    before = bench.scores()
    assert bench.engine.erase("call") == ["call", "call/1", "call@b"]
    assert bench.scores() == before
    after = bench.scores(final("berry berry", session="call", reference="berry"))  # scored, but not stored
    assert ratio(after, "error_rate")[0] == ratio(before, "error_rate")[0] + 1
    bench.scores(final("berry", session="call/2"))
    bench.retention().scrub()
    assert (b"berry" in on_disk(tmp_path), len(bench.utterances())) == (False, 3)


def test_with_no_text_kept_a_reference_counts_while_its_utterance_is_in_memory(tmp_path):
    with closing(DataFolder(tmp_path)) as folder:
        bench = Bench(live=True, db=folder.connect(), private=True)
        bench.scores(partial("berry", utterance="1"), reference("berry", utterance="2"))
        bench.scores(final("berry pie", utterance="1"), final("cherry", utterance="2"), end())
        bench.now += 200
        assert ratio(bench.scores(reference("berry pie", utterance="1")), "error_rate") == [1, 3]
        bench.now += 200
        bench.commit()
        scores = bench.scores(reference("berry", utterance="1"))
        assert (ratio(scores, "error_rate"), scores["counts"]["unmatched_references"]) == ([1, 3], 1)
        assert b"erry" not in on_disk(tmp_path)


def test_a_session_that_stays_open_does_not_keep_old_text(bench, tmp_path):
    bench.scores(partial("berry", utterance="1"), reference("berry", utterance="2"), reference("berry"))
    bench.now += 100
    bench.scores(partial("quince", utterance="3"), reference("fig", utterance="3"))
    bench.engine.forget(bench.now - 50, bench.now)
    scores = bench.scores()
    bench.retention(text_seconds=50).enforce(bench.now)
    assert [word in on_disk(tmp_path) for word in (b"berry", b"quince", b"fig")] == [False, True, True]
    assert (scores["counts"]["unmatched_references"], ratio(scores, "abandoned_rate")) == (2, [1, 1])


def test_a_key_never_names_another_utterance(bench):
    bench.scores(final("a"), end())
    bench.retention(text_seconds=1).enforce(bench.now + 10)
    bench.restart()
    bench.scores(final("b", session="other"))
    assert [session.serial for session in bench.reader.sessions()] == [2]


def test_the_index_shrinks_with_the_text_and_still_finds_the_sample(bench):
    bench.writer = Writer(bench.db, Indexer(bench.db, bench.plugins, most_bytes=1e7))
    for batch in range(20):
        bench.now += 1
        for id in (f"{batch}-{number}" for number in range(100)):
            bench.feed(*(final("a", session=id, reference="b") for _ in range(3)), end(session=id))
        bench.commit()
    [[before]] = bench.db.execute("SELECT total(length(cells)) FROM columns")
    settle(bench.retention(most_bytes=2.5e6), bench.now)
    assert bench.db.execute("SELECT total(length(cells)) FROM columns").fetchone()[0] < before * 0.6
    worst = Ranking(bench.db, bench.plugins, "utterance", Order("error_rate", 0), (0, START + 6), {}).first(
        1000
    )
    assert len(worst) == 3 * sum(
        lot(f"{batch}-{number}") < 0.05 for batch in range(5) for number in range(100)
    )
