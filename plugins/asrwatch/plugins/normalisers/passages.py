"""A text, as the readings of numerals are looked for in it."""

import re
from collections.abc import Iterator

from asrwatch.plugins.normalisers import english, mandarin
from asrwatch.plugins.normalisers.digits import Span
from asrwatch.plugins.normalisers.numerals import HAN, LETTER, Language

# Readings are listed in these forms alone. Each is one character for one, so that spans hold.
_FORMS = dict(
    zip("〇兩萬億點塊錢負時鐘歐鎊盧攝華釐於槓圓個", "零两万亿点块钱负时钟欧镑卢摄华厘于杠元个", strict=True)
)
_OTHER_FORM = re.compile(f"[{''.join(_FORMS)}]")
_TWO = re.compile(r"[二两](?<![第一二三四五六七八九十几半斤].)(?= ?[百千万亿点个])")
_BEFORE_A_COMMA = "illion", "thousand", "dollar", "dollars", "euro", "euros", "pound", "pounds"
_INNER_COMMA = re.compile(
    f",(?:{'|'.join(f'(?<={word},)' for word in _BEFORE_A_COMMA)})"
    r"(?= (?:[a-z]+[ -]){1,3}(?:hundred|thousand|[mb]illion|cent|pence))"
)
# A hyphen joins words, unless it is a sign. Other punctuation is a word, so that no reading runs across it.
_WORD = re.compile(rf"{LETTER}+(?:(?:'|(?<=[0-9])[.,](?=[0-9])){LETTER}+)*|[^\s-]|(?<!\w)-(?=[0-9$€£¥₹])")
_HAS_HAN, _HAS_LATIN = re.compile(f"[{HAN}]"), re.compile("[a-z]")

_DIGITS = {*english.ONES[:10], "oh", *mandarin.DIGITS, "幺"}
_UNITS = {word for n in range(1, 10) for word in (english.ONES[n], *english.ordinal(n), mandarin.DIGITS[n])}
_OPEN = {*english.TENS, "hundred", "十", "百"}  # a unit after one of these is part of the same number
_SCALES = {*english.SCALES, *mandarin.SCALES}
_NUMBERS = {*english.ONES[1:], *english.TENS, *mandarin.DIGITS[1:], "两"}
# Where a number's word is not that number: the word before it, itself and the next two, with / between.
_NO_NUMBER = re.compile(
    r"""(?:no|any|some|every|which|loved) / one / .*
    | (?:the|this|that|each|other|another) / one /
      (?:\W?|i|you|s?he|we|they|who|that|which|with|[io]n|of|for|to|is|was) / .*
    | .* / one / (?:another|must|should|never|cannot) / .*
    | (?:per|one|split) / second / .* | a / second / (?:\W?|please|ago|later|or) / .*
    | .* / 一 / [起样樣些直定般切旦致律共向再齐齊同边邊] / .* | [统統唯专專单單万] / 一 / .*
    | 第 / 两 / .* | .* / 两 / [月号號楼樓] / .*
    | (?![点时]).* / 十 / 分 / [好感重高满滿抱喜清明严嚴困激必关關有简簡复複]""",
    re.VERBOSE,
)


class Passage:
    """A folded text, in the forms that readings have."""

    def __init__(self, text: str) -> None:
        self.twos: list[Span] = []  # where 两 and 二 are one word
        self.languages: list[Language] = [english]
        if not text.isascii() and _HAS_HAN.search(text):
            text = _OTHER_FORM.sub(lambda found: _FORMS[found[0]], text)
            self.twos = [found.span() for found in _TWO.finditer(text)]
            text = _TWO.sub("二", text) if self.twos else text
            self.languages = [mandarin, english] if _HAS_LATIN.search(text) else [mandarin]
        self.text = _INNER_COMMA.sub(" ", text)
        self.squeezed = "".join(self.text.split()).replace("-", "")  # quicker to look in than its words
        self._words: list[re.Match[str]] = []
        self._spaced = ""

    def find(self, reading: str) -> Iterator[Span]:
        """Where these words stand as a whole number."""
        if not self._spaced:
            self._words = list(_WORD.finditer(self.text))
            self._spaced = f" {' '.join([word[0] for word in self._words])} "
        spaced, words, wanted = self._spaced, self._words, _WORD.findall(reading)
        phrase = f" {' '.join(wanted)} "
        first = at = 0
        while (found := spaced.find(phrase, at)) >= 0:
            first, at = first + spaced.count(" ", at, found + 1), found + 1
            start, stop = first - 1, first - 1 + len(wanted)
            before = words[start - 1][0] if start else ""
            after, later = ([word[0] for word in words[stop : stop + 2]] + ["", ""])[:2]
            digits_follow = after in _UNITS and later in _DIGITS  # as in "eight hundred five five five"
            if _joined(before, wanted[0]) or (_joined(wanted[-1], after) and not digits_follow):
                continue
            if len(wanted) > 1 or not _NO_NUMBER.fullmatch(f"{before}/{wanted[0]}/{after}/{later}"):
                yield words[start].start(), words[stop - 1].end()


def _joined(left: str, right: str) -> bool:
    return (left in _OPEN and right in _UNITS) or (left in _NUMBERS and right in _SCALES)
