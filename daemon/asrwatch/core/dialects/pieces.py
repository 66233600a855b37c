"""Text as services send it, and the few shapes in which they build an utterance from it."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from asrwatch.protocol import Alternative, Word

_OVERLONG = 2000  # characters: two minutes of English


class Piece(Struct):
    """Some recognised text: a whole utterance, or a part of one. Times are seconds of the service's audio."""

    text: str = ""
    words: list[Word] | None = None
    start: float | None = None
    end: float | None = None
    confidence: float | None = None
    nbest: list[Alternative] | None = None

    def __post_init__(self) -> None:
        texts = isinstance(self.text, str)
        for word in self.words or ():
            texts = texts and isinstance(word.text, str)
        for one in self.nbest or ():
            texts = texts and isinstance(one.text, str)
        if not texts:
            raise TypeError("A text is not a string")
        if self.confidence is not None:
            self.confidence = probability(self.confidence)


class Pieces:
    """An utterance in parts, shown in order of their numbers, with an unsettled tail after them.

    | The service sends       | Call                                      |
    | whole texts             | nothing here: one `Piece` is enough       |
    | deltas                  | `add`                                     |
    | settled parts, and more | `add` for those, and set `tail` for more  |
    | patches                 | `remove` what is replaced, then `add`     |
    """

    def __init__(self, joiner: str = "") -> None:
        self.tail = Piece()
        self._joiner = joiner
        self._characters = 0
        self._parts: dict[int, Piece] = {}  # in order

    def __bool__(self) -> bool:
        """Whether any text has settled."""
        return bool(self._parts)

    @property
    def overlong(self) -> bool:
        """Whether it is time to end an utterance that the service does not. Each message costs its length."""
        return self._characters > _OVERLONG

    def add(self, piece: Piece, number: int | None = None) -> None:
        """Settles a part, after the others or under its own number, in place of the tail."""
        self.tail = Piece()
        if piece.text:
            last = next(reversed(self._parts), 0)
            number = last + 1 if number is None else int(number)
            self._parts[number] = piece
            self._characters += len(piece.text)
            if number < last:
                self._parts = dict(sorted(self._parts.items()))

    def remove(self, first: int, last: int) -> None:
        """Removes the parts with these numbers and all between."""
        self._parts = {number: part for number, part in self._parts.items() if not first <= number <= last}

    def joined(self) -> Piece:
        """All that is visible. Its N-best list is the last part's, after the text before that."""
        parts = [*self._parts.values(), self.tail] if self.tail.text else [*self._parts.values()]
        if not parts:
            return Piece()
        timed: list[Word] = []
        texts, weighted, rated = [], 0.0, 0
        for part in parts:
            texts.append(part.text)
            timed += part.words or ()
            if part.confidence is not None:
                weighted += part.confidence * len(part.text)
                rated += len(part.text)
        last, nbest = parts[-1], []
        for one in last.nbest or ():
            nbest.append(Alternative(self._joiner.join([*texts[:-1], one.text]), one.acoustic, one.language))
        confidence = weighted / rated if rated else None
        return Piece(self._joiner.join(texts), timed, parts[0].start, last.end, confidence, nbest)

    def take(self) -> Piece:
        """The same, leaving nothing."""
        whole = self.joined()
        self.tail, self._parts, self._characters = Piece(), {}, 0
        return whole


def seconds(value: Any, unit: float = 1) -> float | None:
    """A time that is a number or a string, in units of so many seconds. None if absent or negative."""
    if value is None or (time := float(value) * unit) < 0.0:
        return None
    if not time < 1e8:
        raise ValueError("A time is out of range")
    return shifted(time, 0.0)


def shifted(time: float | None, offset: float | None) -> float | None:
    """Their sum to the microsecond, if both are known."""
    if time is None or offset is None:
        return None
    time += offset
    near = (time * 1e6 + 0.5) // 1.0 / 1e6  # what `round` gives, at a third of the cost, unless near a tie
    return near if -2e-7 < near - time < 2e-7 else round(time, 6)


def probability(value: Any) -> float | None:
    """None for a score that is no probability. Rounding may put one a little over 1."""
    if value is None or not 0.0 <= (number := float(value)) <= 1.01:
        return None
    return number if number < 1.0 else 1.0


def words(
    items: Iterable[Any] | None,
    text: str,
    start: str = "start",
    end: str = "end",
    confidence: str = "confidence",
    *,
    unit: float = 1,
) -> list[Word]:
    """Words from a service's objects, given the names of their fields."""
    found = []
    for item in items or ():
        word = Word(item[text], seconds(item.get(start), unit), seconds(item.get(end), unit))
        if confidence in item:
            word.confidence = probability(item[confidence])
        found.append(word)
    return found


def from_subwords(parts: Iterable[Word]) -> list[Word]:
    """Joins a model's units into words. A space or `▁` starts a word, and a CJK character stands alone."""
    joined: list[Word] = []
    last = None
    for part in parts:
        text = part.text.replace("▁", " ")
        if last is None or text[:1].isspace() or text >= "\u2e80" or last.text[-1:] >= "\u2e80":
            last = Word(text.strip(), part.start, part.end, part.confidence)
            joined.append(last)
            continue
        last.text += text.rstrip()
        if text.isalnum() or any(map(str.isalnum, text)):  # punctuation is not spoken, so has no true times
            last.end = part.end
            if last.confidence is not None and part.confidence is not None:
                last.confidence = min(last.confidence, part.confidence)
    return [word for word in joined if word.text]
