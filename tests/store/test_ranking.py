"""The index gives what sorting every record would, whatever was corrected or deleted since."""

from math import inf
from unittest.mock import patch

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from asrwatch.core.pool import Pool
from asrwatch.core.tallies import matches
from asrwatch.store import indexer
from asrwatch.store.ranking import Order, Ranking
from harness.bench import START, Bench
from harness.events import end, partial, reference, utterance

texts = st.lists(st.sampled_from("abc"), min_size=1, max_size=5).map(" ".join)
sessions, ids = st.sampled_from("rst"), st.integers(1, 6)
actions = st.one_of(
    st.builds(
        lambda a, b, **fields: utterance(a, b, **fields), texts, texts, session=sessions, utterance=ids
    ),
    st.builds(reference, texts, session=sessions, utterance=ids, targeted=st.booleans()).map(lambda it: [it]),
    st.builds(partial, texts, session=sessions, utterance=ids).map(lambda it: [it]),
    st.builds(end, session=sessions).map(lambda it: [it]),
    sessions,  # to erase
)
orders = st.sampled_from(
    [Order(), Order("error_rate", 0), Order("smoothness", 1), Order("upwr"), Order("partial_quality", 100),
     Order("error_rate", newest=True)]
)  # fmt: skip


@settings(max_examples=100)
@given(
    st.lists(actions, min_size=10, max_size=40), orders, st.integers(1, 6), st.integers(0, 10),
    st.sampled_from([{}, {"engine": "r"}, {"engine": ""}]), st.sampled_from(["utterance", "session"]),
)  # fmt: skip
def test_it_equals_sorting_every_record(timeline, order, limit, since, wanted, kind):
    bench = Bench(live=True)
    with patch.object(indexer, "BLOCK", 3):
        for at, action in enumerate(timeline):
            bench.now = START + at // 2
            if isinstance(action, str):
                bench.engine.erase(action) if at % 5 == 0 else bench.restart()
            else:
                bench.feed(*action, labels={"engine": "r"} if action[0]["session"] == "r" else {})
            bench.commit()

    everything = []
    for session in bench.reader.sessions():
        records = [session] if kind == "session" else bench.reader.utterances(session.serial)
        for record in records:
            time, number = (record.finished, 0) if kind == "session" else (record.closed, record.number)
            value = Pool(record.tallies, bench.plugins)[order.score].value if order.score else 0
            if (
                session.begun
                and value is not None
                and (time or 0) >= START + since
                and matches(record.labels, wanted)
            ):
                everything.append((order.badness(np.float32([value]))[0], time, session.serial, number))
    found = Ranking(bench.db, bench.plugins, kind, order, (START + since, inf), wanted).first(limit)
    expected = [key[2:] for key in sorted(everything, reverse=True)[:limit]]
    assert [(serial, getattr(record, "number", 0)) for serial, record in found] == expected
