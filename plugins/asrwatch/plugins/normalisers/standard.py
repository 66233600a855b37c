"""The default normaliser: it finds the speech that a result and its reference write in different ways.

Most utterances have none, so each kind is looked for only where a quick search shows a sign of it.
"""

import re
from collections.abc import Iterator

from asrwatch.api import Offer, Spelling, folded
from asrwatch.plugins.normalisers import scripts

# Of any two ways to write a number, one has a figure, a symbol, or a digit's second name.
_ASCII_SIGNS = b"0123456789+&=@"
_SIGN = re.compile(f"[{_ASCII_SIGNS.decode()}０-９¼-¾＋＆幺〇]")
_TWO = re.compile(r"二 ?[百千万萬亿億点點个個]")
_DIGIT_NAME = re.compile(
    r"(?:oh|zero|double|triple)\W+(?:one|two|three|four|five|six|seven|eight|nine|oh|zero)"
)


def respell(said: str, heard: str) -> Spelling | None:
    characters, doubtful = ({}, "") if said.isascii() else scripts.pairs(said, heard)
    numbers = _has_sign(f"{said}_{heard}")  # no sign runs across the _
    if not (numbers or doubtful):
        return Spelling(characters) if characters else None

    from asrwatch.plugins.normalisers.matching import Numbers  # its patterns are slow to compile

    spelled, in_reference = folded(said), numbers and _has_sign(said)
    reference = Numbers(spelled) if numbers else None

    def offers(text: str) -> Iterator[Offer]:
        if doubtful:
            yield from scripts.offers(spelled, text, doubtful)
        if reference and (in_reference or _has_sign(text)):
            yield from reference.offers(text)

    return Spelling(characters, offers)


def _has_sign(text: str) -> bool:
    if text.isascii():  # deleting bytes is several times quicker than a search
        if len(text.encode().translate(None, _ASCII_SIGNS)) < len(text):
            return True
    elif _SIGN.search(text) or _TWO.search(text):
        return True
    text = text.lower()
    named = "oh" in text or "zero" in text or "double" in text or "triple" in text
    return named and bool(_DIGIT_NAME.search(text))
