"""The default normaliser, on pairs of a result and its reference."""

import random
from pathlib import Path
from unittest.mock import patch

import cn2an
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from num2words import num2words

from asrwatch.api import Vocabulary, read_graded
from asrwatch.core.normalising import Normalisers
from asrwatch.core.references import stored_comparison
from asrwatch.core.slices import finished
from asrwatch.plugins.normalisers import scripts
from asrwatch.views.edits import alignment
from harness.bench import Bench, built_in
from harness.events import end, final, partial, ratio, reference

LINES = Path(__file__).with_name("pairs.txt").read_text(encoding="utf-8").splitlines()
EQUAL, DIFFERENT = ([line.split(sign) for line in LINES if sign in line] for sign in (" == ", " != "))


def errors(pairs, normaliser="standard"):
    """[errors, reference tokens] for each pair of what was heard and what was said."""
    bench = Bench(normaliser=normaliser)
    scores = bench.scores(*(final(heard, reference=said) for heard, said in pairs))
    assert scores["counts"]["plugin_errors"] == 0
    return [ratio(utterance, "error_rate") for utterance in bench.utterances()]


def wrong(pairs):
    """The pairs that have an error, of these and of their reverses."""
    pairs = [(one, other) for pair in pairs for one, other in (pair, pair[::-1])]
    return [pair for pair, (count, _) in zip(pairs, errors(pairs), strict=True) if count]


def test_the_same_speech_has_no_error():
    assert wrong(EQUAL) == []


def test_different_words_stay_different():
    both_ways = {(one, other) for pair in DIFFERENT for one, other in (pair, pair[::-1])}
    assert both_ways - set(wrong(DIFFERENT)) == set()


def test_numbers_equal_what_other_libraries_make_of_them_and_no_other_number():
    draw = random.Random(0)
    numbers = [
        *range(130),
        *(draw.randrange(1000) * 10 ** draw.randrange(9) + draw.randrange(2) for _ in range(200)),
    ]
    for spell in (num2words, cn2an.an2cn):
        assert wrong([(str(number), spell(number)) for number in numbers]) == []
        others = [(str(other), spell(n)) for n in numbers for other in (n + 1, n * 10 + 10)]
        assert len(wrong(others)) == 2 * len(others)
    assert wrong([(num2words(n, to="ordinal_num"), num2words(n, to="ordinal")) for n in numbers]) == []
    assert wrong([(str(year), num2words(year, to="year")) for year in range(1890, 2040)]) == []


PIECES = sorted({piece for pair in EQUAL + DIFFERENT for text in pair for piece in (text, *text.split())})
texts = st.lists(st.sampled_from(PIECES) | st.text("0159 .,:-$%/'一十两發发后後o[]", max_size=6), max_size=8)
spoken = st.builds(str.join, st.sampled_from([" ", "", ", "]), texts).map("x {}".format)
shuffled = st.lists(st.sampled_from(EQUAL + DIFFERENT).flatmap(st.permutations), min_size=1, max_size=6).map(
    lambda pairs: tuple(" ".join(side) for side in zip(*pairs, strict=True))
)


@given(st.lists(st.tuples(spoken, spoken) | shuffled, min_size=1, max_size=6))
def test_errors_never_exceed_those_of_basic_and_the_reference_keeps_its_length(pairs):
    for (count, length), (most, tokens) in zip(errors(pairs), errors(pairs, "basic"), strict=True):
        assert count <= most
        assert length == tokens


@given(st.lists(st.tuples(spoken, spoken) | shuffled, min_size=1, max_size=4))
@example([("10 3", "$25"), ("二十五美元", "十三")])
def test_nor_do_they_with_a_whole_sessions_reference(pairs):
    events = *(final(heard) for heard, _ in pairs), reference(" ".join(said for _, said in pairs)), end()
    standard, basic = (
        ratio(Bench(normaliser=name).scores(*events), "error_rate") for name in ("standard", "basic")
    )
    assert standard[0] <= basic[0]
    assert standard[1] == basic[1]


def test_no_utterance_of_the_corpus_gains_an_error(corpus):
    def counts(path, name):
        graded = read_graded([path], built_in(), normaliser=name)
        return [sum(it.kind != "equal" for it in alignment(one.comparison)) for one in graded]

    saved = 0
    for path in sorted(corpus.glob("traces/*.jsonl.gz")):
        for standard, basic in zip(counts(path, "standard"), counts(path, "basic"), strict=True):
            assert standard <= basic, path.name
            saved += basic - standard
    assert saved > 400


@pytest.mark.parametrize(
    ("results", "said", "accuracy"),
    [
        (["pay", "pay $25", "pay $25 now", "Pay $25 now."], "pay twenty five dollars now", [10, 10]),
        (["pay thirty six", "pay thirty six now", "pay 36 now"], "pay 36 now", [5, 5]),
        (["這", "这个", "這個問", "这个问题"], "这个问题", [6, 6]),
    ],
)
def test_partials_are_respelled_but_stability_is_what_the_viewer_saw(results, said, accuracy):
    events = *map(partial, results[:-1]), final(results[-1], reference=said)
    standard, basic = (Bench(normaliser=name).scores(*events) for name in ("standard", "basic"))
    assert ratio(standard, "partial_accuracy") == accuracy
    assert standard["metrics"]["adjacent_similarity_ref"]["value"] == 1
    for name in ("upwr", "adjacent_similarity", "partial_agreement", "display_erasure"):
        assert ratio(standard, name) == ratio(basic, name)


def test_a_long_utterance_and_its_partials():
    heard = [f"item {n} costs ${n}.50 today" for n in range(2, 120)]
    said = " ".join(f"item {num2words(n)} costs {num2words(n)} dollars fifty today" for n in range(2, 120))
    partials = [partial(" ".join(heard[:count])) for count in range(1, len(heard))]
    scores = Bench(normaliser="standard").scores(*partials, final(" ".join(heard), reference=said))
    assert scores["metrics"]["error_rate"]["value"] == 0
    assert scores["metrics"]["partial_accuracy"]["value"] == 1


def test_a_sessions_reference_is_cut_between_numbers_and_reads_back_as_it_was_scored():
    bench = Bench(normaliser="standard")
    finals = final("it is 36"), final("twenty five dollars fifty cents"), final("125 人說"), final("bye")
    scores = bench.scores(*finals, reference("It is thirty six. $25.50, 一百二十五人说 by"), end())
    assert ratio(scores, "error_rate") == [1, 13]
    normalisers = Normalisers("standard", bench.plugins.normalisers)
    stored = [stored_comparison("s", it, normalisers, Vocabulary()) for it in bench.reader.utterances(1)]
    assert [sum(it.kind != "equal" for it in alignment(one)) for one in stored] == [0, 0, 0, 1]


def test_a_long_reference_is_searched_in_slices_even_where_nothing_is_found():
    normalising, vocabulary = Normalisers("standard", built_in().normalisers).of({}), Vocabulary()
    said = " ".join(f"item {n} is" for n in range(1000, 1500))
    assert len(list(normalising.finals(["no item"], said, vocabulary))) > 500
    [tokens] = finished(normalising.finals(["item twelve hundred is"], said, vocabulary))
    assert vocabulary.spell(tokens) == ["item", "1200", "is"]


def test_warming_up_leaves_no_dictionary_to_load():
    scripts._tables.cache_clear()
    scripts._to_traditional.cache_clear()
    Normalisers("standard", built_in().normalisers).warm_up()
    with patch.object(scripts, "_converter", side_effect=AssertionError):
        assert wrong(EQUAL) == []
