"""What a user may add to a built-in normaliser. Each option rewrites both sides."""

import hashlib
from collections.abc import Callable, Mapping
from itertools import groupby
from typing import Any

import msgspec
import regex
from msgspec import Struct, field
from msgspec.structs import replace

from asrwatch.api import Normaliser, folded

FILLERS = "uh", "uhh", "um", "umm", "er", "erm", "ah", "hm", "hmm", "mm", "mmm", "嗯", "呃"

# The list pairs these with a spelling that is also another word, or with another form of the word.
_OTHER_WORDS = regex.compile(r"(?:philtre|groyne|tonne|tyre|cheque|draught|storey|kerb|gauge|snowplough)s?")
_IN_A_WORD = r"[[\p{L}\p{N}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}]]"
_EDGE = rf"(?:(?<!{_IN_A_WORD}'?)|(?!'?{_IN_A_WORD}))"


class Options(Struct, forbid_unknown_fields=True):
    fillers: bool | list[str] = False
    spellings: bool = False
    replacements: dict[str, str] = field(default_factory=dict)


def with_options(base: Normaliser, table: Mapping[str, Any]) -> Normaliser:
    """Its name lists the options, and its version has a digest of the user's own words."""
    options = msgspec.convert(table, Options)
    fillers = FILLERS if options.fillers is True else options.fillers or ()
    changes = _american() if options.spellings else {}
    if options.fillers is True:  # "uh-huh" and "mm-hmm" are answers
        changes |= {answer: answer for answer in ("uh-huh", "uh-uh", "uh-oh", "mm-hmm", "mm-hm", "mm-mm")}
    changes |= {_key(word): "" for word in fillers}
    changes |= {_key(old): new for old, new in options.replacements.items()}
    if not changes:
        return base
    version = base.version or ""
    if options.replacements or isinstance(options.fillers, list):
        own = msgspec.json.encode([sorted(fillers), options.replacements], order="sorted")
        version += f"+{hashlib.sha256(own).hexdigest()[:8]}"
    name = "+".join([base.name, *(name for name in options.__struct_fields__ if getattr(options, name))])
    return replace(base, name=name, version=version, rewrite=_replacer(changes))


def _american() -> dict[str, str]:
    from breame.data.spelling_constants import BRITISH_ENGLISH_SPELLINGS as SPELLINGS

    return {old: new for old, new in SPELLINGS.items() if not _OTHER_WORDS.fullmatch(old)}


def _key(phrase: str) -> str:
    if not (key := " ".join(folded(phrase).split())):
        raise ValueError(f"{phrase!r} has nothing to look for")
    return key


def _replacer(changes: Mapping[str, str]) -> Callable[[str], str]:
    """Replaces whole words and phrases in one pass, the longest first."""
    pattern = regex.compile(f"{_EDGE}{_any_of(sorted(changes), 3)}{_EDGE}", regex.VERSION1)
    return lambda text: pattern.sub(lambda it: f" {changes[it[0]]} ", " ".join(folded(text).split()))


def _any_of(phrases: list[str], depth: int) -> str:
    """A pattern for sorted phrases. It branches on their first characters, so that few are tried in full."""
    if depth and len(phrases) > 1:
        groups = groupby(phrases, lambda phrase: phrase[:1])
        branches = [
            regex.escape(head) + _any_of([it[1:] for it in group], depth - 1) for head, group in groups
        ]
    else:
        branches = list(map(regex.escape, phrases))
    return f"(?:{'|'.join(reversed(branches))})"  # a phrase comes before any that it starts with
