"""Phone numbers and codes: the same digits, however they are grouped or read out."""

import re
from collections.abc import Iterator

from msgspec import Struct

from asrwatch.plugins.normalisers import english, mandarin
from asrwatch.plugins.normalisers.numerals import LETTER

Span = tuple[int, int]

_WORDS = {
    word: str(value) for names in (english.ONES[:10], mandarin.DIGITS) for value, word in enumerate(names)
}
_WORDS |= {"oh": "0", "o": "0", "幺": "1"}
_TIMES = {None: 1, "double": 2, "triple": 3, "treble": 3}
_GROUP = re.compile(
    rf"""(?P<han>[{mandarin.DIGITS}幺])
    | (?<!{LETTER}) (?<![0-9][.,]) (?<![$€£¥₹'])
      (?: (?P<figures> [0-9]{{3}}\.[0-9]{{3}}\.[0-9]{{4}} | [0-9]+ )
        | (?:(?P<times>double|triple|treble)[ -])? (?P<word>{"|".join(filter(str.isascii, _WORDS))}) )
      (?!{LETTER} | (?<=[0-9])[.,][0-9] | '{LETTER} | \ ?[%‰°])""",
    re.VERBOSE,
)
_UNNAMED = re.sub(r"\?P<\w+>", "?:", _GROUP.pattern)
_RUN = re.compile(rf"(?:{_UNNAMED}) (?: [\s()–,、-]* (?:{_UNNAMED}) )*", re.VERBOSE)
_PAUSE = re.compile("[,、]")
_LONGEST = 40  # digits in one number
_SHORTEST_CODE = 3  # digits in words on both sides
_SHORTEST_PHONE = 7  # digits in figures on both sides: "1 5" is not 15
_SHORTEST_PAUSED = 5  # digits with a comma among them: "two, five" is not 25


def runs(text: str) -> Iterator[re.Match[str]]:
    """Each run of digits, apart from a lone digit's name."""
    return (run for run in _RUN.finditer(text) if run[0] not in _WORDS)


class _Group(Struct, gc=False):
    digits: str
    start: int
    stop: int
    kind: str | None  # han, figures or word


class _Code(Struct, frozen=True, gc=False):
    digits: str
    kinds: frozenset[str | None]


class Digits:
    """Some runs of digits in a text."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._digits = " "  # with a space on each side of a run
        self._groups: list[_Group | None] = [None]  # each at the place of its first digit
        self._codes: dict[_Code, list[Span]] = {}
        self._named: dict[str, list[Span]] = {}  # in a run of three or more, as a lone "oh" or 幺 is no digit

    def __bool__(self) -> bool:
        return len(self._groups) > 1

    def add(self, span: Span) -> None:
        """Takes a run."""
        run = list(map(_group, _GROUP.finditer(self._text, *span)))
        wanted = [run] if len(run) > 1 else []
        for group in run:
            self._digits += group.digits
            self._groups += [group, *[None] * (len(group.digits) - 1)]
            if group.kind == "figures":
                wanted.append([group])
            elif len(run) > 2:
                self._named.setdefault(group.digits, []).append((group.start, group.stop))
        self._digits += " "
        self._groups.append(None)
        for groups in wanted:
            if self._flows(code := _code(groups), groups):
                self._codes.setdefault(code, []).append((groups[0].start, groups[-1].stop))

    def alike(self, other: "Digits") -> Iterator[tuple[list[Span], list[Span]]]:
        """The places of each group of figures or whole run, with those in `other` that have its digits."""
        for code, spans in self._codes.items():
            if code.digits in other._digits and (found := other._find(code)):
                yield spans, found

    def _find(self, code: _Code) -> list[Span]:
        if len(code.digits) == 1:
            return self._named.get(code.digits, [])
        found, at = [], -1
        while (at := self._digits.find(code.digits, at + 1)) >= 0:
            stop = at + len(code.digits)
            if self._groups[at] and (self._groups[stop] or self._digits[stop] == " "):
                groups = [group for group in self._groups[at:stop] if group]
                if self._flows(own := _code(groups), groups) and _comparable(code, own):
                    found.append((groups[0].start, groups[-1].stop))
        return found

    def _flows(self, code: _Code, groups: list[_Group]) -> bool:
        """Whether they may be one number."""
        paused = len(groups) > 1 and _PAUSE.search(self._text, groups[0].start, groups[-1].stop)
        return (_SHORTEST_PAUSED if paused else 0) <= len(code.digits) <= _LONGEST


def _group(found: re.Match[str]) -> _Group:
    kind = found.lastgroup
    written = found[kind or 0]
    digits = _WORDS.get(written) or written.replace(".", "")
    return _Group(digits * _TIMES[found["times"]], *found.span(), kind)


def _code(groups: list[_Group]) -> _Code:
    return _Code("".join([group.digits for group in groups]), frozenset([group.kind for group in groups]))


def _comparable(one: _Code, other: _Code) -> bool:
    if "figures" in one.kinds & other.kinds:
        return len(one.digits) >= _SHORTEST_PHONE
    if "figures" in one.kinds | other.kinds:
        return True
    return one.kinds == other.kinds and len(one.digits) >= _SHORTEST_CODE  # a translation is no spelling
