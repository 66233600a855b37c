"""Errors of the final against the reference, from one least-cost alignment of their mixed tokens.

`我想喝拿铁` against the reference `我想喝 latte` has one substitution, which falls to the English word,
and one inserted character: error_rate is 2/4, error_rate_phonetic 1/1 and error_rate_chinese 1/3.
"""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import regex
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from asrwatch.api import Comparison, Metric, Outs, Ratio, hookimpl

ERROR_RATE = Ratio("error_rate", "Errors per reference token: WER, or CER for Chinese", best=0)
BY_EDIT = {
    "replace": Ratio("substitution_rate", "Wrong tokens per reference token", best=0),
    "delete": Ratio("deletion_rate", "Missed tokens per reference token", best=0),
    "insert": Ratio("insertion_rate", "Extra tokens per reference token", best=0),
}
BY_CLASS = (
    Ratio("error_rate_chinese", "The error rate of Han characters", best=0),
    Ratio("error_rate_phonetic", "The error rate of words in other scripts", best=0),
    Ratio("error_rate_number", "The error rate of numerals", best=0),
)
CHAR_ERROR_RATE = Ratio("char_error_rate", "Character errors per reference character", best=0)
UTTERANCE_ERROR_RATE = Ratio("utterance_error_rate", "Share of utterances with any error", best=0)

_HAN, _LETTER = regex.compile(r"\p{Han}"), regex.compile(r"\p{L}")


class ErrorRates(Metric):
    name = "error_rates"
    scores = (ERROR_RATE, *BY_EDIT.values(), *BY_CLASS, CHAR_ERROR_RATE, UTTERANCE_ERROR_RATE)

    def on_references(self, comparisons: Sequence[Comparison], outs: Outs) -> None:
        edits: list[Any] = [
            Levenshtein.editops(it.reference, it.utterance.tokens).as_list() for it in comparisons
        ]
        errors, lengths = np.array(list(map(len, edits))), np.array([len(it.reference) for it in comparisons])
        outs.add(ERROR_RATE, errors, lengths)
        outs.add(UTTERANCE_ERROR_RATE, errors > 0)

        each_edit, every = outs.repeat(errors), [edit for own in edits for edit in own]
        for kind, score in BY_EDIT.items():
            outs.add(score, 0, lengths)
            each_edit.add(score, [edit[0] == kind for edit in every], 0)

        said = [it.utterance.vocabulary.spell(it.reference) for it in comparisons]
        heard = [it.utterance.vocabulary.spell(it.utterance.tokens) for it in comparisons]
        characters = list(map("".join, said))
        outs.add(
            CHAR_ERROR_RATE,
            list(map(Levenshtein.distance, characters, map("".join, heard))),
            list(map(len, characters)),
        )

        wrong = [
            written[at] if kind == "insert" else spoken[was]
            for own, spoken, written in zip(edits, said, heard, strict=True)
            for kind, was, at in own
        ]
        each_word, classes, wrong_classes = outs.repeat(lengths), _classes(chain(*said)), _classes(wrong)
        for number, score in enumerate(BY_CLASS):
            each_word.add(score, 0, classes == number)
            each_edit.add(score, wrong_classes == number, 0)


def _classes(words: Iterable[str]) -> NDArray[np.uint8]:
    return np.frombuffer(bytes(map(_class_of, words)), np.uint8)


@lru_cache(maxsize=16_384)
def _class_of(word: str) -> int:
    """Its place in `BY_CLASS`."""
    return 0 if _HAN.match(word) else 1 if _LETTER.search(word) else 2


@hookimpl
def asrwatch_metrics() -> list[type[Metric]]:
    return [ErrorRates]
