"""Cuts a whole session's reference into a share for each utterance."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from rapidfuzz.distance import Levenshtein

from asrwatch.core.normalising import Normalising
from asrwatch.core.records import Transcript
from asrwatch.core.respelling import crossings
from asrwatch.core.slices import Slices
from asrwatch.core.tokens import Tokens, Vocabulary, folded, token_starts
from asrwatch.core.utterances import Utterance


def shares(
    whole: str,
    utterances: Sequence[Utterance],
    owns: Sequence[Transcript | None],
    normalising: Normalising,
    vocabulary: Vocabulary,
) -> Slices[list[str]]:
    """Each utterance's part of the rewritten text."""
    # An utterance's own reference knows its bounds, so it guides the cut.
    written, exact = (
        [(own or it).text for own, it in zip(owns, utterances, strict=True)],
        list(map(bool, owns)),
    )
    texts, guides = [], []
    for text in map(normalising.rewrite, written):
        texts.append(text)
        guides.append(vocabulary.encode(text))
        yield
    said = normalising.rewrite(whole)
    yield
    reference = vocabulary.encode(said)
    yield
    bounds = _bounds(reference, guides, exact)
    yield
    if not normalising.normaliser.respell:
        return [" ".join(vocabulary.spell(reference[a:b])) for a, b in bounds]

    starts = token_starts(plain := folded(said))  # respelling reads signs and punctuation, so they stay
    yield

    def cut_at(bounds: list[tuple[int, int]]) -> list[str]:
        return [plain[starts[a] : starts[b]].strip() for a, b in bounds]

    def errors(text: str, share: str) -> Slices[int]:
        [tokens] = yield from normalising.finals([text], share, vocabulary)
        return Levenshtein.distance(tokens, vocabulary.encode(share))

    as_written = cut_at(bounds)
    finals = yield from normalising.finals(texts, said, vocabulary)
    if finals == guides:
        return as_written
    yield
    respelled, saved = cut_at(_bounds(reference, finals, exact)), 0
    for text, before, after in zip(texts, as_written, respelled, strict=True):
        if before != after:
            saved += (yield from errors(text, before)) - (yield from errors(text, after))
    # A cut may part a number from its reading, and then the plain one may do better.
    return respelled if saved >= 0 else as_written


def _bounds(reference: Tokens, finals: Sequence[Tokens], exact: Sequence[bool]) -> list[tuple[int, int]]:
    """Those of each piece. Words missed after a final that is `exact` are the next one's."""
    bounds, start, stop = [], 0, 0
    for piece, final, own in zip(cut(reference, finals), finals, exact, strict=True):
        stop += len(piece)
        bounds.append((start, stop))
        start = stop - len(piece) + len(final) if own and piece.startswith(final) else stop
    return bounds


def cut(reference: Tokens, finals: Sequence[Tokens]) -> list[Tokens]:
    """One piece of the reference for each final, cut where one alignment of them all crosses over.

    The pieces' errors add up to that alignment's. Words missed between two finals go to the earlier.
    """
    places = crossings(reference, "".join(finals))
    cuts = [0, *(places[end] for end in accumulate(map(len, finals)))]
    return [reference[start:stop] for start, stop in pairwise(cuts)]
