"""Traditional and Simplified Chinese, by OpenCC.

Simplifying both sides would merge 髮 (hair) with 發 (send), and 後 (after) with 后 (queen). So where a
Simplified character stands for several, it equals only the one that OpenCC gives it in its phrase.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from asrwatch.api import Offer

_COMMON = "".join(map(chr, range(0x4E00, 0xA000)))
_PHRASE = 6  # characters on each side


class _Tables(NamedTuple):
    simplified: dict[str, str]
    standard: dict[str, str]  # Taiwan's and Hong Kong's shapes of a character, to OpenCC's
    related: dict[str, str]  # for each character, the others with the same simplified form
    relatives: list[str | None]  # the same, as a table for `str.translate`
    merged: set[str]  # the simplified forms that may stand for more than one character


def pairs(said: str, heard: str) -> tuple[dict[int, int], str]:
    """The heard characters that always stand for one of the reference's, and those for which it depends."""
    simplified, _, related, relatives, merged = _tables()
    certain, doubtful = {}, ""
    for character in filter(heard.__contains__, set(said.translate(relatives))):
        if not (written := [it for it in related.get(character, "") if it in said]):
            continue
        other, *more = written
        simple = simplified.get(character, character)
        if more or character in said:
            doubtful += character
        elif simple not in merged or (
            other == simple and len(_fitting(said, simple, character)) == said.count(simple)
        ):
            certain[ord(character)] = ord(other)
        else:
            doubtful += character
    return certain, doubtful


def offers(said: str, heard: str, doubtful: str) -> Iterator[Offer]:
    """Judges each of the doubtful characters by its place."""
    simplified, _, related, _, merged = _tables()
    for character in doubtful:
        simple = simplified.get(character, character)
        for other in filter(said.__contains__, related[character]):
            if simple not in merged or _same(character, other):
                places = _places(heard, character)
            elif character == simple:
                places = _fitting(heard, character, other)
            elif other == simple:
                places = _meant(said, other, heard, character)
            else:
                continue
            yield from ((at, at + 1, other) for at in places)


def _meant(said: str, simple: str, heard: str, character: str) -> list[int]:
    """Where `character` is heard for `simple`. If that has two senses in `said`, a neighbour must agree."""
    fitting = _fitting(said, simple, character)
    if len(fitting) == said.count(simple):
        return _places(heard, character)
    phrases = {phrase for at in fitting for phrase in _with_neighbours(said, at)}
    return [at for at in _places(heard, character) if not phrases.isdisjoint(_with_neighbours(heard, at))]


def _fitting(text: str, simple: str, traditional: str) -> list[int]:
    """The places where `simple` stands for `traditional`."""
    return [at for at in _places(text, simple) if _same(traditional, _traditional(text, at))]


def _with_neighbours(text: str, at: int) -> list[str]:
    simplified = _tables().simplified
    sides = text[max(0, at - 1) : at + 1], text[at : at + 2]
    return ["".join(map(simplified.get, side, side)) for side in sides if len(side) == 2]


def _places(text: str, character: str) -> list[int]:
    places = [text.find(character)]
    while places[-1] >= 0:
        places.append(text.find(character, places[-1] + 1))
    return places[:-1]


def _same(one: str, other: str) -> bool:
    standard = _tables().standard
    return standard.get(one, one) == standard.get(other, other)


def _traditional(text: str, at: int) -> str:
    """The Traditional form of one character, by the phrase around it."""
    sides = text[max(0, at - _PHRASE) : at], text[at : at + _PHRASE + 1]
    before, after = ("".join(filter(str.isprintable, side.split())) for side in sides)
    return _to_traditional()(before + after)[len(before) : len(before) + 1]


@cache
def _to_traditional() -> Callable[[str], str]:
    return _converter("s2t")


def _converter(name: str) -> Callable[[str], str]:
    from opencc import OpenCC

    convert: Callable[[str], str] = OpenCC(name, include_tofu_risk_dictionaries=False).convert
    return convert


def _changes(name: str) -> dict[str, str]:
    converted = _converter(name)(" ".join(_COMMON)).split()
    changed = zip(_COMMON, converted, strict=True)
    return {old: new for old, new in changed if old != new and _COMMON[0] <= new <= _COMMON[-1]}


@cache
def _tables() -> _Tables:
    simplified = _changes("hk2s") | _changes("tw2s") | _changes("t2s")
    del simplified["么"]  # Taiwan's shape of 幺, but elsewhere the Simplified 麼
    simplified["瞭"] = "了"  # which OpenCC simplifies only within a phrase
    standard = {old: new for old, new in (_changes("hk2t") | _changes("tw2t")).items() if old in simplified}
    families = defaultdict[str, str](str)
    for traditional, simple in simplified.items():
        families[simple] += traditional
    related = {
        character: (simple + family).replace(character, "")
        for simple, family in families.items()
        for character in simple + family
    }
    # Big5's first level holds the characters in common Traditional use, such as 后 and 面.
    merged = {
        simple
        for simple, family in families.items()
        if len({standard.get(it, it) for it in simple + family if _in_common_use(it)}) > 1
    }
    relatives: list[str | None] = [None] * 0x10000
    for character, others in related.items():
        relatives[ord(character)] = others
    return _Tables(simplified, standard, related, relatives, merged)


def _in_common_use(character: str) -> bool:
    return b"\xa4\x40" <= character.encode("big5", "ignore") <= b"\xc6\x7e"
