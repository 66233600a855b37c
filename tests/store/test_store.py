import sqlite3
import stat
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from asrwatch.protocol import AsrwatchError
from asrwatch.store import periods
from asrwatch.store.database import DataFolder
from harness.bench import START, Bench
from harness.events import end, final, partial, ratio


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_only_the_owner_can_read_it(tmp_path):
    (tmp_path / "data").mkdir(mode=0o755)
    with closing(DataFolder(tmp_path / "data")) as folder:
        bench = Bench(db=folder.connect())
        bench.scores(final("a"))
        assert mode(tmp_path / "data") == 0o700
        modes = {file.name: mode(file) for file in (tmp_path / "data").iterdir()}
        assert (modes["asrwatch.db-wal"], set(modes.values())) == (0o600, {0o600})


def test_a_folder_with_other_files_keeps_its_mode(tmp_path):
    (tmp_path / "notes.txt").touch()
    tmp_path.chmod(0o755)
    DataFolder(tmp_path).close()
    assert (mode(tmp_path), mode(tmp_path / "asrwatch.db")) == (0o755, 0o600)


def test_a_store_that_cannot_be_used_is_refused_with_the_cause(tmp_path):
    with closing(DataFolder(tmp_path)) as folder:
        with pytest.raises(AsrwatchError, match="another asrwatch"):
            DataFolder(tmp_path)
        with closing(folder.connect()) as db:
            db.execute("PRAGMA user_version = 99")
    with pytest.raises(AsrwatchError, match="format 99"):
        DataFolder(tmp_path)
    (tmp_path / "other").mkdir()
    (tmp_path / "other/asrwatch.db").write_text("something else entirely" * 10)
    with pytest.raises(AsrwatchError, match="not a database"):
        DataFolder(tmp_path / "other")


minutes = st.integers(0, 200) | st.integers(0, 30_000)


@given(
    st.lists(st.tuples(st.integers(0, 1500) | st.integers(0, 300_000), st.booleans()), max_size=12),
    minutes,
    minutes,
)
def test_any_period_adds_up_however_it_was_rolled_up(timeline, first, length):
    bench, times = Bench(live=True), []
    for wait, roll_up in timeline:
        bench.now += wait
        times.append(bench.now)
        bench.scores(final("a"))
        if roll_up:
            periods.roll_up(bench.db, bench.now)
    start, stop = START + 60 * first, START + 60 * (first + length)
    assert bench.periods.between(start, stop)[()].counts.get("events", 0) == sum(
        start <= t < stop for t in times
    )
    before = [bench.scores(window=window) for window in ("1m", "5m", "1h", "all")]
    bench.restart()
    assert [bench.scores(window=window) for window in ("1m", "5m", "1h", "all")] == before


def test_a_commit_that_fails_goes_in_whole_with_the_next():
    bench = Bench()
    [pages] = bench.db.execute("PRAGMA page_count").fetchone()
    bench.db.execute(f"PRAGMA max_page_count = {pages}")
    with pytest.raises(sqlite3.OperationalError, match="full"):
        bench.scores(partial("word " * 5000))
    assert not bench.periods.between(0, 2 * START)
    bench.db.execute("PRAGMA max_page_count = 100000")
    bench.scores(final("other", session="other"))
    bench.restart()
    assert ratio(bench.scores(final("word")), "upwr") == [4999, 2]


def test_a_session_that_is_erased_and_given_up_while_the_store_fails_blocks_no_later_commit():
    bench = Bench()
    bench.db.execute("PRAGMA query_only = TRUE")
    for one in partial("secret", session="call"), end(session="call"):
        with pytest.raises(sqlite3.OperationalError):
            bench.scores(one)
        bench.engine.erase("call")
    bench.writer.shed(bench.db)
    bench.db.execute("PRAGMA query_only = FALSE")
    assert bench.utterances() == []
    assert bench.periods.between(0, 2 * START)[()].counts["events"] == 2
