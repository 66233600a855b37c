"""Gives a result the reference's spelling, wherever a normaliser says that both are the same speech.

The reference stays as it is, and an offer is taken only if it brings the result nearer to it. So the
denominators are those of the token rule, and the errors are never more.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, groupby
from operator import attrgetter

from msgspec import Struct
from rapidfuzz.distance import Levenshtein
from rapidfuzz.distance.Prefix import similarity as common_prefix

from asrwatch.core.hooks import Offer, Spelling
from asrwatch.core.slices import Slices, finished
from asrwatch.core.tokens import Tokens, Vocabulary, folded
from asrwatch.core.utterances import Shown, Utterance, texts

_AROUND = 60  # tokens on each side of an offer, by which it is judged
_UNSETTLED = 200  # characters before a partial's change, in which offers are judged again
_CONTEXT = 50  # characters before those, which the normaliser sees too


class _Swap(Struct, gc=False):
    """An offer, by its place in the text and in the tokens."""

    character: int
    start: int
    stop: int
    tokens: Tokens


class Respeller:
    def __init__(self, spelling: Spelling, reference: Tokens, vocabulary: Vocabulary) -> None:
        self._characters = {old: new for old, new in spelling.characters.items() if chr(old) not in reference}
        self._offers = spelling.offers
        self._reference = reference
        self._vocabulary = vocabulary
        self._encode = vocabulary.encode

    def utterance(self, utterance: Utterance) -> Utterance:
        """A respelled copy, or the utterance itself if nothing changes."""
        tokens = self._translate(utterance.tokens)
        if self._offers is None:
            return utterance.retold(self._translated(utterance), tokens)
        swaps = finished(self._final_swaps(utterance.text, tokens))
        return utterance.retold(self._respelled(utterance), _swapped(tokens, swaps, 0, len(tokens)))

    def finals(self, finals: Sequence[str]) -> Slices[list[Tokens]]:
        """The tokens of texts that share the reference between them. No offer spans two."""
        each = []
        for text in finals:
            each.append(self._translate(self._encode(text)))
            yield
        tokens = "".join(each)
        swaps = (yield from self._final_swaps(" ; ".join(finals), tokens))[::-1]
        respelled, start = [], 0
        for stop in accumulate(map(len, each)):
            own = []
            while swaps and swaps[-1].start < stop:
                own.append(swaps.pop())
            respelled.append(_swapped(tokens, own, start, stop))
            start = stop
        return respelled

    def _translate(self, tokens: Tokens) -> Tokens:
        return tokens.translate(self._characters) if self._characters else tokens

    def _translated(self, utterance: Utterance) -> Iterator[Shown]:
        tokens = ""
        for partial in utterance.partials:
            tokens = tokens[: partial.kept] + partial.added.translate(self._characters)
            yield tokens, partial.t, partial.arrived

    def _respelled(self, utterance: Utterance) -> Iterator[Shown]:
        """Each partial keeps the swaps of the one before, as far as the two agree."""
        changes = utterance.record.changes[: -1 if utterance.final else None]
        earlier, before, plain, swaps = "", "", "", list[_Swap]()
        for change, shown in zip(changes, texts(changes), strict=True):
            staying, new = self._vocabulary.revise(plain, earlier, shown, change.kept)
            plain = plain[:staying] + new
            text, tokens = folded(shown), self._translate(plain)
            settled = max(0, common_prefix(before, text) - _UNSETTLED)
            earlier, before = shown, text
            while swaps and swaps[-1].character >= settled:
                swaps.pop()
            kept = _swapped(tokens, swaps, 0, len(tokens)) if swaps else tokens
            if not self._reference.startswith(kept) and (offers := set(self._offered(text, settled))):
                gained, free = len(kept) - len(tokens), swaps[-1].stop if swaps else 0
                offered = [swap for swap in self._placed(offers, text) if swap.start >= free]
                chosen = finished(self._chosen(_moved(offered, gained), kept, partial=True))
                swaps += _moved(chosen, -gained)
                kept = _swapped(kept, chosen, 0, len(kept))
            yield kept, change.t, change.arrived

    def _final_swaps(self, final: str, tokens: Tokens) -> Slices[list[_Swap]]:
        if tokens == self._reference:
            return []
        offers, offered = set(), []
        for offer in self._offered(text := folded(final), 0):
            offers.add(offer)
            yield
        for swap in self._placed(offers, text) if offers else ():
            offered.append(swap)
            yield
        if not (swaps := (yield from self._chosen(offered, tokens, partial=False))):
            return []
        # Each swap was judged by its surroundings alone.
        errors = Levenshtein.distance(_swapped(tokens, swaps, 0, len(tokens)), self._reference)
        yield
        return swaps if errors <= Levenshtein.distance(tokens, self._reference) else []

    def _offered(self, text: str, settled: int) -> Iterable[Offer]:
        """The offers that start at `settled` or later."""
        skipped = max(0, settled - _CONTEXT)
        offers = self._offers(text[skipped:]) if self._offers else ()
        if settled:
            return [(a + skipped, b + skipped, new) for a, b, new in offers if a + skipped >= settled]
        return offers

    @cached_property
    def _encode_again(self) -> Callable[[str], Tokens]:
        """One partial after another has the same offers, and the same text between them."""
        return lru_cache(256)(self._encode)

    def _placed(self, offers: set[Offer], text: str) -> Iterator[_Swap]:
        encode, character, token = self._encode_again, 0, 0
        for start, stop, spelling in sorted(offers):
            if start != character:
                character, token = start, token + len(encode(text[character:start]))
            yield _Swap(start, token, token + len(encode(text[start:stop])), encode(spelling))

    def _chosen(self, offered: list[_Swap], tokens: Tokens, *, partial: bool) -> Slices[list[_Swap]]:
        """From left to right, the best offer at each place, if it saves an error.

        Of equal ones, the one that covers most wins, and then the one that fits best with what came before.
        """
        reference, places, swaps = self._reference, None, list[_Swap]()
        for _, group in groupby(offered, attrgetter("character")):
            rivals = [swap for swap in group if not swaps or swap.start >= swaps[-1].stop]
            if all(swap.tokens == tokens[swap.start : swap.stop] for swap in rivals):
                continue
            yield
            if not places and len(tokens) > 2 * _AROUND:
                places = crossings(reference[: len(tokens)] if partial else reference, tokens)
            at, first, last, said = rivals[0].start, 0, len(tokens), reference
            if places:
                first, last = max(0, at - _AROUND), min(last, rivals[-1].stop + _AROUND)
                said = reference[places[first] if first else 0 : None if partial else places[last]]
            lead = _swapped(tokens, [swap for swap in swaps[-_AROUND:] if swap.start >= first], first, at)
            errors = _errors(lead + tokens[at:last], said, partial)
            ranks = [
                (_errors(lead + it.tokens + tokens[it.stop : last], said, partial), -it.stop) for it in rivals
            ]
            if (top := min(ranks))[0] < errors:
                best = [swap for swap, rank in zip(rivals, ranks, strict=True) if rank == top]
                swaps.append(best[0] if len(best) == 1 else _fittest(best, lead, said))
        return swaps


def _fittest(swaps: list[_Swap], lead: Tokens, said: Tokens) -> _Swap:
    return min(
        swaps, key=lambda it: (_errors(lead + it.tokens, said, partial=True), -len(it.tokens), it.tokens)
    )


def _moved(swaps: list[_Swap], by: int) -> list[_Swap]:
    return [_Swap(it.character, it.start + by, it.stop + by, it.tokens) for it in swaps] if by else swaps


def _errors(heard: Tokens, said: Tokens, partial: bool) -> int:
    return Levenshtein.distance(heard, said[: len(heard)] if partial else said)


def _swapped(tokens: Tokens, swaps: Sequence[_Swap], start: int, stop: int) -> Tokens:
    parts = []
    for swap in swaps:
        parts += [tokens[start : swap.start], swap.tokens]
        start = swap.stop
    return "".join(parts) + tokens[start:stop]


def crossings(reference: Tokens, heard: Tokens) -> list[int]:
    """For each heard token, and for the end, how much of the reference one alignment puts before it."""
    places: list[int] = []
    for tag, start, _, first, stop in Levenshtein.opcodes(reference, heard).as_list():
        places += [start] * (stop - first) if tag == "insert" else range(start, start + stop - first)
    return [*places, len(reference)]
