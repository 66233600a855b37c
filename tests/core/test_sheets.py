"""However numbers reach a sheet, each row's tally is their plain sum."""

from collections import Counter
from math import asinh, inf, nan

import pytest
from hypothesis import given
from hypothesis import strategies as st

from asrwatch.api import Bins, Distribution, Out, Outs, Ratio, Tally
from asrwatch.core import sheets
from asrwatch.core.packing import OWNER_SHIFT, Names, Table, compacted, negated

RATIO, TIMES, BINS = Ratio("ratio", ""), Distribution("times", ""), Bins("bins", "")
NAMES = Names(["unused", "ratio", "times", "bins"])

quarters = st.integers(-40, 40).map(lambda it: it / 4)


def sheet_of(rows):
    sheet = sheets.Sheet(NAMES)
    sheet.outs += [Out(sheet, row << OWNER_SHIFT) for row in range(rows)]
    return sheet


def tallies(sheet, spoilt=pytest.fail):
    return [tally for _, some in sheet.close(spoilt) for tally in some]


@given(
    st.lists(st.tuples(st.sampled_from([0, 1, 2047, 2048]), quarters, quarters), min_size=1), st.booleans()
)
def test_one_at_a_time_or_all_at_once(writes, at_once):
    sheet = sheet_of(2050)
    rows, firsts, seconds = zip(*writes, strict=True)
    if at_once:
        outs = Outs.of([sheet.outs[row] for row in rows])
        outs.add(RATIO, firsts, seconds)
        outs.repeat(2).observe(TIMES, [value for first in firsts for value in (first, None)])
    else:
        for row, first, second in writes:
            sheet.outs[row].add(RATIO, first, second)
            sheet.outs[row].observe_all(TIMES, [first, None])
    packed = tallies(sheet)
    assert {row for row, tally in enumerate(packed) if tally} == set(rows)
    for row in set(rows):
        own = [it for it in writes if it[0] == row]
        total, other = sum(it[1] for it in own), sum(it[2] for it in own)
        found = NAMES.unpack(packed[row])
        assert (found.sums.get("ratio", [0, 0]), found.sums["times"]) == ([total, other], [total, len(own)])
        assert found.buckets == {"times": Counter(round(50 * asinh(4 * it[1])) for it in own)}
        assert Table(packed, NAMES).sums("ratio")[:, row].tolist() == [total, other]


@pytest.mark.parametrize("bad", [nan, inf, -1e16])
def test_a_bad_number_costs_only_that_score_in_that_row(bad):
    sheet, spoilt = sheet_of(2), []
    outs = Outs.of(sheet.outs)
    outs.add(RATIO, [bad, 3])
    outs.observe(TIMES, [0, 0])
    outs[1].observe(TIMES, bad)
    assert list(map(NAMES.unpack, tallies(sheet, spoilt.append))) == [
        Tally({}, {"times": [0, 1]}, {"times": {0: 1}}),
        Tally({}, {"ratio": [3, 1]}),
    ]
    assert sorted(spoilt) == ["ratio", "times"]


def test_bins_reach_their_limit_and_no_further():
    [out] = (sheet := sheet_of(1)).outs
    for index in -500_000, 500_000:
        out.put(BINS, index, 2)
        with pytest.raises(ValueError, match="no bin beyond"):
            out.put(BINS, index * 2)
    assert NAMES.unpack(*tallies(sheet)) == Tally(buckets={"bins": {-500_000: 2, 500_000: 2}})


def test_packed_tallies_add_by_joining_and_cancel_out():
    tally = Tally({"ratio": 2}, {"ratio": [1.5, 2], "new": [0, 1]}, {"times": {-3: 1}})
    names = Names(NAMES.listed)
    packed = names.pack(tally)
    twice, nothing = compacted([packed + packed, packed + negated(packed)])
    assert (names.unpack(twice), len(twice), nothing) == (Tally.total([tally, tally]), len(packed), b"")


@pytest.mark.parametrize("rows", [1, 2])
def test_one_number_serves_for_all(rows):
    sheet = sheet_of(rows)
    Outs.of(sheet.outs).observe(TIMES, 0.5)
    assert [NAMES.unpack(it).sums for it in tallies(sheet)] == [{"times": [0.5, 1]}] * rows
