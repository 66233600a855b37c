import random
import tracemalloc
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

from asrwatch.api import Revision, nearest_in_pairs, nearest_to_targets
from asrwatch.core import alignment, columns
from asrwatch.core.shares import cut
from harness import literal

tokens = st.text("abc", max_size=18)
steps = st.integers(1, 4)


def revisions(partials):
    kept = [len(before) - literal.erased(before, after) for before, after in pairwise(["", *partials])]
    return [Revision(n, partial[n:], None, None) for n, partial in zip(kept, partials, strict=True)]


@given(st.lists(st.tuples(tokens, tokens, tokens), max_size=6), steps)
def test_pairs_equal_trying_every_prefix(triples, step):
    pairs = [(common + partial, common + target) for common, partial, target in triples]
    expected = [literal.nearest(*pair, longest=False, step=step) for pair in pairs]
    found = nearest_in_pairs([pair[0] for pair in pairs], [pair[1] for pair in pairs], step=step)
    assert list(zip(*found, strict=True)) == expected


@given(st.lists(st.tuples(st.lists(tokens, max_size=6), tokens), max_size=5), steps)
def test_histories_equal_trying_every_prefix(cases, step):
    found = nearest_to_targets([revisions(ps) for ps, _ in cases], [target for _, target in cases], step=step)
    expected = [literal.nearest(p, target, longest=True, step=step) for ps, target in cases for p in ps]
    assert list(zip(*found, strict=True)) == expected


# Codes that differ in one base-64 digit only, and the least and greatest.
ALPHABET = [chr(code) for code in (0, 0x61, 0x62, 0xA1, 0x1061, 0x40061, 0x10FFFF)]


def speech(rng):
    """Partials that grow, shrink and stray from a target whose length is near the end of a byte or word."""
    target = "".join(rng.choices(ALPHABET[:-1], k=rng.choice([0, 1, 7, 8, 9, 30, 63, 64, 65, 127, 128, 200])))
    partials, text = [], ""
    for _ in range(rng.randrange(9)):
        text = text[: rng.choice([0, rng.randrange(len(text) + 1), len(text), len(text)])]
        heard = (target + "abab")[len(text) :][: rng.choice([0, 1, 2, 20, 90])]
        text += "".join(rng.choice([*[it] * 5, "", it + it, rng.choice(ALPHABET)]) for it in heard)
        partials.append(text)
    return partials, target


def nearest(partial, target, step, *, longest):
    lengths = sorted({*range(step, len(target) + 1, step), len(target)}, reverse=longest)
    return min(((Levenshtein.distance(partial, target[:n]), n) for n in lengths), key=lambda pair: pair[0])


@pytest.mark.parametrize("step", [1, 2, 7, 8, 70, 10**6])
@pytest.mark.parametrize(
    "limit",
    [
        None,
        (alignment, "_MOST_NODES", 50),
        (alignment, "_MOST_TARGET_WORDS", 3),
        (alignment, "_MOST_HELD_WORDS", 3),
        (alignment, "_SLICE_WORDS", 24),
        (alignment, "_SLICE_STEPS", 3),
        (columns, "_FEW", 2),
        (columns, "_WORTH_NARROWING", 0),
        (columns, "_FEW_WITH_CARRIES", 0),
    ],
)
def test_results_do_not_depend_on_how_the_work_is_divided(limit, step, monkeypatch):
    if limit:
        monkeypatch.setattr(*limit)
    rng = random.Random(f"{limit and limit[1]} {step}")
    cases = [speech(rng) for _ in range(25)]
    found = nearest_to_targets([revisions(ps) for ps, _ in cases], [target for _, target in cases], step=step)
    expected = [nearest(p, target, step, longest=True) for ps, target in cases for p in ps]
    assert list(zip(*found, strict=True)) == expected
    pairs = [pair for ps, target in cases for pair in pairwise([*ps, target])]
    found = nearest_in_pairs(*zip(*pairs, strict=True), step=step)
    assert list(zip(*found, strict=True)) == [nearest(*pair, step, longest=False) for pair in pairs]


@pytest.mark.parametrize("step", [1, 3, 64, 100, 10**6])
def test_partials_that_follow_a_long_target(step, monkeypatch):
    monkeypatch.setattr(alignment, "_SLICE_WORDS", 100)
    rng = random.Random(step)
    target = "".join(rng.choices("abcdefgh", k=600))
    heard = "".join(rng.choice([*[it] * 9, "", it + it, "x"]) for it in target + "abc" * 20)
    partials = [heard[:size] for size in range(1, len(heard), 23)]
    found = nearest_to_targets([revisions(partials)], [target], step=step)
    assert list(zip(*found, strict=True)) == [nearest(it, target, step, longest=True) for it in partials]


@pytest.mark.parametrize("few", [0, 1000])
def test_a_match_carries_through_words_with_none(few, monkeypatch):
    monkeypatch.setattr(columns, "_FEW_WITH_CARRIES", few)
    target = "a" + "x" * 300 + "ab" + "y" * 100
    partials = ["a", "ab", "ab" + target[1:303], "b" + target]
    found = nearest_to_targets([revisions(partials)] * 2, [target] * 2)
    assert list(zip(*found, strict=True)) == [nearest(it, target, 1, longest=True) for it in partials] * 2


def test_many_partials_at_one_depth_of_a_long_target_take_little_memory(monkeypatch):
    monkeypatch.setattr(alignment, "_MOST_HELD_WORDS", 2**16)
    history = [Revision(0, "ab", None, None)] + [Revision(1, "cb"[n % 2], None, None) for n in range(2000)]
    tracemalloc.start()
    found = nearest_to_targets([history], ["ab" * 20_000])
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found.distances.tolist() == [n % 2 for n in range(2001)]
    assert peak < 15e6  # their columns are 20 MB


@given(st.text("abc", max_size=30), st.lists(st.text("abc", max_size=8), min_size=1, max_size=5))
def test_the_pieces_of_a_reference_have_the_errors_of_one_alignment(reference, finals):
    pieces = cut(reference, finals)
    assert "".join(pieces) == reference
    assert sum(map(literal.distance, pieces, finals)) == literal.distance(reference, "".join(finals))
