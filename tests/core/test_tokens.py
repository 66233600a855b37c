import weakref

import pytest
from hypothesis import given
from hypothesis import strategies as st

from asrwatch.api import Vocabulary
from asrwatch.core import intake
from asrwatch.core.limits import Limits
from harness.bench import Bench, score
from harness.events import final, partial, reference


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("我用iPhone15，好！", "我 用 iphone15 好"),
        ("共1,500元，3.5折", "共 1,500 元 3.5 折"),
        ("好[噪音]的［笑］﹤咳﹥[了", "好 的 了"),
        ("ＡＢＣ don’t 3.14 well-known", "abc don't 3.14 well known"),
        ("1,000 1，000 3. 14 a.b v2.5", "1,000 1 000 3 14 a b v2.5"),
        ("'tis the dogs' rock'n'roll", "tis the dogs rock'n'roll"),
        ("a<unk>b [noise] [two words] ＜unk＞", "a b two words"),
        ("Straße cafe\u0301 snake_case", "strasse café snake case"),
        ("コーヒーを飲む 𠮷々", "コ ー ヒ ー を 飲 む 𠮷 々"),
        ("สวัสดีok", "ส วั ส ดี ok"),
        ("नमस्ते 안녕 하세요", "नमस्ते 안녕 하세요"),
        ("… ?! 😀 \ufffd", ""),
    ],
)
def test_the_token_rule(text, expected):
    vocabulary = Vocabulary()
    assert vocabulary.spell(vocabulary.encode(text)) == expected.split()


@given(st.lists(st.text("ab1 .,'<>[]，好ก\u0e31\u0301\n", max_size=6), min_size=1, max_size=8), st.randoms())
def test_tokenising_only_what_changed_equals_tokenising_it_all(tails, random):
    bench, text = Bench(), "a"
    for tail in tails:
        bench.feed(partial(text))
        text = text[: random.randint(0, len(text))] + tail
    scores = bench.scores(final(text, reference=text))
    assert scores["metrics"]["error_rate"]["numerator"] == 0
    assert scores["metrics"]["upwr"]["denominator"] == len(Vocabulary().encode(text))


def test_a_full_vocabulary_is_replaced_without_changing_a_score(monkeypatch):
    events = [
        *(partial(" ".join(f"w{n}" for n in range(length)) + " x", utterance="u") for length in range(40)),
        final("w0 w1 w3 other", utterance="u"),
        reference("w0 w1 w2 w3", utterance="u"),
    ]
    expected = score(*events)
    monkeypatch.setattr(intake, "BATCH", 250)
    bench = Bench(limits=Limits(vocabulary_words=3))
    first = bench.engine._roster.vocabulary
    assert bench.scores(*events) == expected
    assert bench.engine._roster.vocabulary is not first


def test_an_unused_vocabulary_is_freed_with_no_help_from_the_collector():
    (vocabulary := Vocabulary()).encode("some words")
    gone = weakref.ref(vocabulary)
    del vocabulary
    assert gone() is None
