"""Finds what is written in figures or symbols, and lists the ways to say it."""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import product
from math import prod
from types import ModuleType
from typing import TypeAlias

from asrwatch.plugins.normalisers import english, mandarin

Language: TypeAlias = ModuleType  # `english` or `mandarin`, which have the same names
Read: TypeAlias = Callable[[re.Match[str], Language], list[str]]

HAN = "\u3007\u3400-\u9fff"
LETTER = rf"[^\W_{HAN}]"  # or a figure: what makes a token go on

_START = rf"(?<!{LETTER})(?<![0-9][.,])"
_END = rf"(?!{LETTER}|[.,][0-9]|'{LETTER})"
_NUMBER = r"(?:[0-9]{1,3}(?:,[0-9]{3}){1,4}|[0-9]{1,15})(?:\.[0-9]{1,15})?"
_CURRENCY = f"[{''.join(english.CURRENCIES)}]"
_UNIT = "|".join(sorted(english.UNITS | mandarin.UNITS, key=len, reverse=True))
_SCALE = rf"(?:{'|'.join(english.SCALES)})\b|万亿|[十百千]?[万亿]|[百千](?!分|[克米])"
_NAMES = {"dollars": "$", "euros": "€", "pounds": "£", "元": "¥", "块钱": "¥", "块": "¥"}
_NAMED = "|".join(_NAMES)
_SHORT_SCALES = {"k": "thousand", "m": "million", "bn": "billion", "b": "billion"}
_AMOUNT = rf"""
    (?P<minus> (?<!{LETTER})(?<![%年月日号点时分)])(?<![0-9%]\ ) [-−] )? (?: (?P<currency>{_CURRENCY}) \ ? )?
    {_START} (?P<number> {_NUMBER} | (?<![\w.])\.[0-9]{{1,15}} )
    (?: \ ?(?P<scale>{_SCALE}) | (?P<short>k|m|bn?) )?
    (?: \ ?(?P<unit> {_UNIT} | (?:{_CURRENCY}|{_NAMED})(?!\ ?[0-9]) ) )? (?: (?<!{LETTER}) | {_END} )
"""
_RANGE = rf"""
    (?P<currency>{_CURRENCY})? {_START} (?P<low>{_NUMBER}) %? \ ?[-–~]\ ? {_CURRENCY}? (?P<high>{_NUMBER})
    (?: (?P<unit>%) | {_END} )
"""
_CLOCK = rf"""
    {_START} (?<![0-9]:) (?P<hour>[01]?[0-9]|2[0-4]) : (?P<minute>[0-5][0-9])
    (?P<half>[ap]m)? (?!:[0-9]) {_END}
"""
_FRACTION = rf"""
    {_START} (?<!/) (?P<mixed> (?<=\d\s) )? (?P<top>[0-9]{{1,3}}) [/⁄] (?P<bottom>[0-9]{{1,3}}) (?!/) {_END}
"""
_LETTERED = rf"{_START} (?P<before>[a-z]{{0,20}}) (?P<number>{_NUMBER}) (?P<after>'s|[a-z]{{0,20}}) {_END}"
_MONTH = "|".join(english.MONTHS)
_MONTH_ENDS = "|".join(month[-3:] for month in english.MONTHS)
_DAY = rf"\b (?:{_MONTH}) \.?\ (?:the\ )? (?P<span>(?P<day>[0-3]?[0-9])) {_END}"
_DAY_FIRST = rf"{_START} (?P<span>(?P<day>[0-3]?[0-9]) (?:st|nd|rd|th)?) \ (?:{_MONTH}) \b"
_HALF_OF_DAY = rf"[0-9]\ (?P<span>[ap](?:m|\.m)) {_END}"
_CODE = rf"{_START} (?=[a-z]*[0-9]) (?=[0-9]*[a-z]) [a-z0-9]{{3,20}} {_END}"
_SYMBOL = r"[+&=@] | \#(?=[0-9]) | (?: (?<=[0-9%年月日号点]) | (?<=[0-9%]\ ) ) [-–~:/] (?=\ ?[0-9$€£¥₹])"


def numerals(text: str) -> Iterator[tuple[tuple[int, int], re.Match[str], Read]]:
    """Each numeral of a folded text: its span, its match, and what lists its readings. Spans may overlap."""
    if not _ANY.search(text):
        return
    for hint, pattern, span, read in _KINDS if _MORE_THAN_AMOUNTS.search(text) else _KINDS[:1]:
        if hint(text):
            for found in pattern.finditer(text):
                yield found.span(span), found, read


def _amount(found: re.Match[str], language: Language) -> list[str]:
    figures, unit = found["number"].replace(",", ""), found["currency"] or found["unit"]
    unit = _NAMES.get(unit, unit) if "." in figures else unit  # so that its hundredths may be named
    whole, _, fraction = figures.partition(".")
    scale = found["scale"] or _SHORT_SCALES.get(found["short"])
    if found["short"] and not (found["currency"] or found["short"] == "k"):
        return []  # 5m may be metres or minutes
    said = _number(figures, language)
    if scale:
        size = (english.SCALES | mandarin.SCALES).get(scale) or prod(map(mandarin.SCALES.__getitem__, scale))
        said = [f"{it} {scale}" for it in said + ["a"] * (figures == "1")]
        said += _number(f"{(Decimal(figures) * size).normalize():f}", language)
    elif not fraction and whole[0] != "0":
        said += language.in_pairs(int(whole))
    if unit in language.CURRENCIES and not scale and len(fraction) in (1, 2):
        cents = int(fraction.ljust(2, "0"))
        said += _number(figures.rstrip("0").rstrip(".") or "0", language)
        said = _with_unit(said, unit, language)
        said += language.money(unit, int(whole or 0), cents) if cents else []
    elif unit:
        said = _with_unit(said, unit, language)
    if found["minus"]:
        return [f"{sign} {it}" for sign in language.MINUS for it in said] + [
            f"-{it}" for it in said if it[0].isdigit()
        ]
    return said


def _number(figures: str, language: Language) -> list[str]:
    """In words, and in figures with and without commas."""
    whole, point, fraction = figures.partition(".")
    if len(whole) > 2 and whole[0] == "0":
        return [figures]  # a code, which is read digit by digit
    number = int(whole or 0)
    said: list[str] = language.decimal(number, fraction) if point else language.cardinal(number)
    return [*said, *{figures, f"{number:,}{point}{fraction}"}]


def _with_unit(said: list[str], unit: str, language: Language) -> list[str]:
    if unit in language.CURRENCIES:
        forms = [f"{unit} {{}}", *(f"{{}} {name}" for name in language.CURRENCIES[unit][0])]
        said = said + ["a"] * ("one" in said)
    else:
        forms = [f"{{}} {unit}", *language.UNITS.get(unit, ())]
        said = said + ["百"] * ("一百" in said and unit == "%")
    return [form.format(it) for form in forms for it in said]


def _range(found: re.Match[str], language: Language) -> list[str]:
    """One whose unit is said once. Other ranges are two amounts and a symbol."""
    if not (unit := found["currency"] or found["unit"]):
        return []
    lows, highs = (_number(found[end].replace(",", ""), language) for end in ("low", "high"))
    return _with_unit([" ".join(words) for words in product(lows, language.TO, highs)], unit, language)


def _clock(found: re.Match[str], language: Language) -> list[str]:
    said: list[str] = language.clock(int(found["hour"]), int(found["minute"]))
    if half := found["half"]:
        return [f"{it} {end}" for it in (*said, found[0][:-2].replace(":", " : ")) for end in _halves(half)]
    return said


def _halves(half: str) -> list[str]:
    return [half, f"{half[0]} m", f"{half[0]} . m"]


def _half_of_day(found: re.Match[str], language: Language) -> list[str]:
    return _halves(f"{found['span'][0]}m")


def _day(found: re.Match[str], language: Language) -> list[str]:
    """May 5 is said as May fifth."""
    day = int(found["day"])
    said = english.ordinal(day)
    return [f"{the}{it}" for it in (*said, f"{day}{said[0][-2:]}") for the in ("", "the ")]


def _day_first(found: re.Match[str], language: Language) -> list[str]:
    """5 May is said as the fifth of May."""
    return [f"{it} of" for it in _day(found, language)]


def _fraction(found: re.Match[str], language: Language) -> list[str]:
    top, bottom = int(found["top"]), int(found["bottom"])
    said: list[str] = language.fraction(top, bottom) if 0 < top < bottom else []
    return said + [f"and {it}" for it in said if found["mixed"] is not None]  # 2 1/2


def _lettered(found: re.Match[str], language: Language) -> list[str]:
    """21st, 1990s, 3pm, mp3, G101."""
    before, figures, after = found["before"], found["number"].replace(",", ""), found["after"]
    said: list[str] = []
    if figures.isdecimal() and not before and after in ("st", "nd", "rd", "th"):
        said = language.ordinal(int(figures))
    elif before or after:
        numbers = _number(figures, language)
        numbers += language.in_pairs(int(figures)) + language.digits(figures) if figures.isdecimal() else []
        ends = _halves(after) if after in ("am", "pm") else [after]
        said = [" ".join(words) for words in product({before, " ".join(before)}, numbers, ends)]
        if figures.isdecimal() and not before and after in ("s", "'s"):
            said += language.plural(int(figures))
    return said


def _code(found: re.Match[str], language: Language) -> list[str]:
    """A1B2, spelled out."""
    return [" ".join(language.cardinal(int(it))[0] if it.isdecimal() else it for it in found[0])]


def _symbol(found: re.Match[str], language: Language) -> list[str]:
    return list(language.SYMBOLS.get(found[0].replace("–", "-"), ()))


_ANY = re.compile("[0-9+&=@]")
_MORE_THAN_AMOUNTS = re.compile("[-+&=@#–~:/⁄a-z']")
_BY_A_LETTER = "[0-9](?:[a-z']|(?<=[a-z].))"
# Each pattern is tried only on a text that has its hint, which is far quicker to look for.
_KINDS = [
    (re.compile(hint).search, re.compile(pattern, re.VERBOSE), "span" if "<span>" in pattern else 0, read)
    for hint, pattern, read in (
        ("[0-9]", rf"(?=[-−.0-9$€£¥₹]) {_AMOUNT}", _amount),
        (r"[-–~](?:(?<=[0-9%].)|(?<=[0-9%] .))", rf"(?=[0-9$€£¥₹]) {_RANGE}", _range),
        (rf"[0-9](?<= .)(?:(?<=(?:the|{_MONTH_ENDS}) .)|(?<=\. .))", _DAY, _day),
        (f"[0-9](?:st|nd|rd|th)? (?:{_MONTH})", _DAY_FIRST, _day_first),
        (r"[0-9] [ap]\.?m", _HALF_OF_DAY, _half_of_day),
        (":", rf"(?=[0-9]) {_CLOCK}", _clock),
        ("[/⁄]", _FRACTION, _fraction),
        (_BY_A_LETTER, _LETTERED, _lettered),
        (_BY_A_LETTER, _CODE, _code),
        ("[-+&=@#–~:/]", rf"(?=[-+&=@\#–~:/]) (?:{_SYMBOL})", _symbol),
    )
]
