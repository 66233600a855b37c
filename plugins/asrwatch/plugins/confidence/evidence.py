"""What a final shows of its own quality, as a note of numbers that is stored with the utterance.

A head's inputs are made from this note alone, when it serves and when it is trained.
"""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, compress, pairwise
from typing import TypeAlias

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from asrwatch.api import Step, Tokens
from asrwatch.protocol import Word

Ints: TypeAlias = NDArray[np.int64]

# What is noted of each token, as float16. The first three are NaN where the engine does not give them.
MEASURED = ("word_confidence", "duration", "pause", "letters", "han", "shown", "in_last_partial")
MOST_ALTERNATIVES = 100

_UNKNOWN = Word("")
_NOTHING = " "  # the one token of an empty final
_LARGEST = 1000  # of any measure, to fit float16
_CODE_BITS = 21  # of a code point


class Note(Struct, array_like=True, gc=False):
    """It is stored as a list, so a new field goes last, with a default."""

    length: int  # tokens of the final
    partials: int
    erasure: int  # tokens
    engine_confidence: float | None
    tokens: bytes  # a row of MEASURED for each token, and one for an empty final
    acoustic: Sequence[float | None] = ()  # the scores of `nbest`, in its order
    language: Sequence[float | None] = ()
    features: bytes = b""  # float32, averaged over time


def take_notes(finals: Sequence[Step]) -> list[Note]:
    """Works on all their tokens at once."""
    texts = [step.after or _NOTHING for step in finals]
    lengths = np.fromiter(map(len, texts), np.int64)
    ends = lengths.cumsum()

    confidence, start, end = np.full((3, lengths.sum()), np.nan)
    worded = np.array([bool(step.event.words and step.after) for step in finals])
    words, at = [*chain(*map(_words_by_token, compress(finals, worded)))], worded.repeat(lengths)
    confidence[at] = [word.confidence for word in words]
    start[at], end[at] = [word.start for word in words], [word.end for word in words]
    pause = start - np.roll(end, 1)
    pause[ends - lengths] *= 0  # which leaves a NaN

    written = ["".join([revision.added for revision in step.utterance.partials]) for step in finals]
    keys = _keys(texts)
    codes = keys & (2**_CODE_BITS - 1)
    han = (codes >= 0x4E00) & (codes <= 0x9FFF)  # these are their own code points
    letters = _letters(finals, codes)
    distinct, at, own = np.unique(keys, return_inverse=True, return_counts=True)
    shown = (_occurrences(distinct, written) / own)[at]
    in_last = (_occurrences(distinct, [step.before for step in finals]) / own)[at]

    columns = confidence, end - start, pause, letters, han, shown, np.minimum(in_last, 1)
    rows = np.stack(columns, axis=1).clip(0, _LARGEST).astype(np.float16)
    data, bounds = rows.tobytes(), (ends * rows[0].nbytes).tolist()
    pieces = [data[first:after] for first, after in pairwise([0, *bounds])]
    return list(map(_note, finals, pieces, written))


def _note(step: Step, tokens: bytes, written: Tokens) -> Note:
    event = step.event
    erasure = len(written) - step.revision.kept  # all that the partials wrote and the final did not keep
    note = Note(len(step.after), len(step.utterance.partials), erasure, event.confidence, tokens)
    if event.nbest:
        nbest = event.nbest[:MOST_ALTERNATIVES]
        note.acoustic, note.language = [it.acoustic for it in nbest], [it.language for it in nbest]
    if event.features:
        # Frames of different sizes are left out, and what is not finite is kept. Neither fits any head.
        with suppress(ValueError), np.errstate(all="ignore"):
            note.features = np.atleast_2d(np.array(event.features, np.float32)).mean(axis=0).tobytes()
    return note


def _words_by_token(final: Step) -> Sequence[Word]:
    """A word may span tokens, as in Chinese, and the text may be formatted apart from the words."""
    words, utterance = final.event.words or [], final.utterance
    if len(words) == len(final.after):
        return words
    found, spoken, owners = [_UNKNOWN] * len(final.after), "", []
    for word in words:
        if tokens := utterance.vocabulary.encode(word.text):
            spoken += tokens
            owners += _split(word, len(tokens))
    for block in Levenshtein.editops(spoken, final.after).as_matching_blocks():
        found[block.b : block.b + block.size] = owners[block.a : block.a + block.size]
    return found


def _split(word: Word, parts: int) -> list[Word]:
    if parts == 1 or word.start is None or word.end is None:
        return [word] * parts
    each = (word.end - word.start) / parts
    starts = (word.start + at * each for at in range(parts))
    return [Word("", start, start + each, word.confidence) for start in starts]


def _letters(finals: Sequence[Step], codes: Ints) -> Ints:
    """The length of each token's word. The finals of a batch share their vocabulary."""
    distinct, at = np.unique(codes, return_inverse=True)
    words = finals[0].utterance.vocabulary.spell("".join(map(chr, distinct.tolist())))
    return np.array([len(word.strip(_NOTHING)) for word in words])[at]


def _keys(runs: list[Tokens]) -> Ints:
    """A number for each token, equal only for the same word in the same utterance."""
    codes = np.frombuffer("".join(runs).encode("utf-32-le"), np.uint32)
    return (np.arange(len(runs)) << _CODE_BITS).repeat(list(map(len, runs))) | codes


def _occurrences(keys: Ints, runs: list[Tokens]) -> Ints:
    among = np.sort(_keys(runs))
    return among.searchsorted(keys, "right") - among.searchsorted(keys, "left")
