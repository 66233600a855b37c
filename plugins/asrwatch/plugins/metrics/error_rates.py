"""Errors of the final against the reference, from one least-cost alignment of their mixed tokens.

`我想喝拿铁` against the reference `我想喝 latte` has one substitution, which falls to the English word,
and one inserted character: error_rate is 2/4, error_rate_phonetic 1/1 and error_rate_chinese 1/3.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import regex
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from asrwatch.api import Comparison, Metric, Outs, Ratio, Tokens, Vocabulary, hookimpl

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
        said, heard = [it.reference for it in comparisons], [it.utterance.tokens for it in comparisons]
        edits: list[Any] = [it.as_list() for it in map(Levenshtein.editops, said, heard)]
        errors, lengths = np.array(list(map(len, edits))), np.array(list(map(len, said)))
        outs.add(ERROR_RATE, errors, lengths)
        outs.add(UTTERANCE_ERROR_RATE, errors > 0)

        each_edit, every = outs.repeat(errors), [edit for own in edits for edit in own]
        for kind, score in BY_EDIT.items():
            outs.add(score, 0, lengths)
            each_edit.add(score, [edit[0] == kind for edit in every], 0)

        vocabulary = comparisons[0].utterance.vocabulary  # which a batch shares
        characters = list(map(vocabulary.written, said))
        distances = [
            Levenshtein.distance(written, vocabulary.written(tokens)) if own else 0
            for written, tokens, own in zip(characters, heard, edits, strict=True)
        ]
        outs.add(CHAR_ERROR_RATE, distances, list(map(len, characters)))

        wrong = [
            final[at] if kind == "insert" else reference[was]
            for own, reference, final in zip(edits, said, heard, strict=True)
            for kind, was, at in own
        ]
        classes = _classes(vocabulary)
        each_token, spoken, missed = outs.repeat(lengths), classes.of(said), classes.of(wrong)
        for number, score in enumerate(BY_CLASS):
            each_token.add(score, 0, spoken == number)
            each_edit.add(score, missed == number, 0)


class _Classes(dict[int, int]):
    """For each code point of a vocabulary, its place in `BY_CLASS`."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._spell = vocabulary.written

    def __missing__(self, code: int) -> int:
        word = self._spell(chr(code))
        self[code] = found = 0 if _HAN.match(word) else 1 if _LETTER.search(word) else 2
        return found

    def of(self, runs: list[Tokens]) -> NDArray[np.uint8]:
        return np.frombuffer("".join(runs).translate(self).encode(), np.uint8)


_classes = lru_cache(maxsize=1)(_Classes)


@hookimpl
def asrwatch_metrics() -> list[type[Metric]]:
    return [ErrorRates]
