"""Text to tokens, by one rule for Chinese, English and text that mixes them.

A run of tokens is a `str` with one code point for each token. Slicing, comparing and aligning those
happens in C, and `len` counts the tokens.
"""

import re
import unicodedata
import weakref
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import regex
from rapidfuzz.distance.Prefix import similarity as common_prefix

Tokens: TypeAlias = str

_BY_CHARACTER = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
_BY_GRAPHEME = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTER = rf"[[\p{{L}}\p{{N}}]--[{_BY_CHARACTER}{_BY_GRAPHEME}]]"
_TAG = regex.compile(r"<[^\s<>]*>|\[[^\s\[\]]*\]")
_TOKEN = regex.compile(
    rf"""
    [\u4e00-\u9fff]+  # common ideographs are their own code points, so a whole run is taken at once
    | [{_BY_CHARACTER}]
    | (?= [[{_BY_GRAPHEME}]&&[\p{{L}}\p{{M}}\p{{N}}]] ) \X
    | {_LETTER} (?: [{_LETTER}\p{{M}}]+ | '(?={_LETTER}) | (?<=\d)[.,](?=\d) )*
    """,
    regex.VERSION1 | regex.VERBOSE,
)
_RUN = regex.compile(rf"(?:(?<!\S)-)?\p{{Sc}}?(?:([\u4e00-\u9fff]+)|{_TOKEN.pattern})", _TOKEN.flags)
_IDEOGRAPHS = re.compile("[\u4e00-\u9fff]+")
# What lies between those. A tag may hold them, so it takes all that follows a bracket of any width.
_BETWEEN = re.compile(r"([^\u4e00-\u9fff]*?[<\[＜［﹤﹇].*|[^\u4e00-\u9fff]+)")

USUAL_WORDS, MOST_WORDS = 100_000, 150_000

_FIRST_CODE = 0x10000  # leaves a million code points, and no surrogate among them


def folded(text: str) -> str:
    """The text as the token rule reads it: in one case and width, and with no tags."""
    plain = unicodedata.normalize("NFKC", text.replace("，", ", ")).casefold().replace("’", "'")
    return _TAG.sub(" ", plain) if "<" in plain or "[" in plain else plain


def token_starts(plain: str) -> list[int]:
    """Where a folded text may be cut before each token, and its end. A sign stays with its number."""
    starts: list[int] = []
    for found in _RUN.finditer(plain):
        starts += [found.start(), *range(found.start(1) + 1, found.end())] if found[1] else [found.start()]
    return [*starts, len(plain)]


class _Memo(dict[str, Tokens]):
    """A dict whose misses call a function, so that hits run no Python."""

    def __init__(self, missing: Callable[[str], Tokens]) -> None:
        self._missing = missing

    def __missing__(self, key: str) -> Tokens:
        return self._missing(key)


class _Words(dict[int, str]):
    """By code point."""

    def __missing__(self, ideograph: int) -> str:
        self[ideograph] = word = chr(ideograph)
        return word


class Vocabulary:
    """Gives each word a code point. Tokens mean something only to the vocabulary that made them."""

    def __init__(self, words: int = USUAL_WORDS) -> None:
        self._capacity = 144 * words  # in characters. A word has two entries, each 64 more than its length.
        self._words = _Words()
        this = weakref.proxy(self)  # with no cycle, an old vocabulary is freed as soon as it is unused
        self._codes = _Memo(partial(Vocabulary._learn_word, this))
        self._chunks = _Memo(partial(Vocabulary._learn_chunk, this))
        self._chunk = self._chunks.__getitem__
        self._size = 0

    @property
    def full(self) -> bool:
        """Whether it is time for a new vocabulary."""
        return self._size > self._capacity

    def carry_over(self, reindex: Callable[["Vocabulary"], None]) -> None:
        """Makes room for what is still in use, or that alone might fill each new vocabulary in turn."""
        before = self._size
        reindex(self)
        self._capacity = min(self._capacity + self._size - before, 144 * MOST_WORDS)

    def encode(self, text: str) -> Tokens:
        """The tokens of a text. No token or tag spans white space, so texts may be cut there."""
        if tokens := self._chunks.get(text):  # often, it is one word
            return tokens
        if not text.isascii() and _IDEOGRAPHS.fullmatch(text):
            return text
        return "".join(map(self._chunk, text.split()))

    def revise(self, tokens: Tokens, before: str, text: str, same: int) -> tuple[int, Tokens]:
        """How many of the `tokens` of `before` stay in `text`, and what follows. So many characters stay."""
        if same == len(before) and text[same : same + 1] == " ":  # it only gained words, as most do
            return len(tokens), self.encode(text[same + 1 :])
        cut = text.rfind(" ", 0, same) + 1
        old, new = self.encode(before[cut:]) if cut else tokens, self.encode(text[cut:])
        alike = common_prefix(old, new)
        return len(tokens) - len(old) + alike, new[alike:]

    def spell(self, tokens: Tokens) -> list[str]:
        """The words that tokens stand for."""
        return list(map(self._words.__getitem__, map(ord, tokens)))

    def written(self, tokens: Tokens) -> str:
        """Those words, with nothing between them."""
        return tokens.translate(self._words)

    def _learn_chunk(self, chunk: str) -> Tokens:
        if chunk.isascii() or (pieces := _BETWEEN.split(chunk)) == ["", chunk, ""]:
            tokens = "".join(map(self._codes.__getitem__, _TOKEN.findall(folded(chunk))))
        else:  # the figures and punctuation among ideographs recur, as words do
            pieces[1::2] = map(self._chunk, pieces[1::2])
            tokens = "".join(pieces)
        if len(tokens) <= 2:  # a word recurs; a sentence of a script without spaces does not
            self._chunks[chunk] = tokens
            self._size += 64 + len(chunk)
        return tokens

    def _learn_word(self, word: str) -> Tokens:
        if "\u4e00" <= word[0] <= "\u9fff":
            return word
        code = self._codes[word] = chr(_FIRST_CODE + len(self._codes))
        self._words[ord(code)] = word
        self._size += 64 + len(word)
        return code
