"""The ways to say a numeral in English. A reading is words with spaces between."""

import re
from functools import lru_cache
from itertools import product

ONES = [
    "zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve",
    "thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen",
]  # fmt: skip
TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
SCALES = {"trillion": 10**12, "billion": 10**9, "million": 10**6, "thousand": 1000, "hundred": 100}
MONTHS = [
    "january", "february", "march", "april", "may", "june", "july", "august", "september", "october",
    "november", "december", "jan", "feb", "mar", "apr", "jun", "jul", "aug", "sep", "sept", "oct",
    "nov", "dec",
]  # fmt: skip

MINUS = "minus", "negative"
TO = "to", "through"
SYMBOLS = {
    "+": ["plus"], "&": ["and"], "=": ["equals"], "@": ["at"], "#": ["number"], "-": [*TO, "dash"],
    "~": TO, ":": ["to"], "/": ["slash", "over", "out of"],
}  # fmt: skip
# Each currency's names, and those of its hundredth.
CURRENCIES = {
    "$": (["dollars", "dollar"], ["cents", "cent"]),
    "€": (["euros", "euro"], ["cents", "cent"]),
    "£": (["pounds", "pound"], ["pence", "penny", "p"]),
    "¥": (["yuan", "yen"], []),
    "₹": (["rupees", "rupee"], ["paise"]),
}
_UNITS = {
    "%": "percent, per cent", "°": "degrees", "°c": "degrees celsius, degrees",
    "°f": "degrees fahrenheit, degrees",
    "km": "kilometers, kilometres", "cm": "centimeters, centimetres", "mm": "millimeters, millimetres",
    "kg": "kilograms, kilos", "mg": "milligrams", "ml": "milliliters, millilitres", "lb": "pounds",
    "¢": "cents", "lbs": "pounds", "mph": "miles per hour, miles an hour", "gb": "gigabytes",
    "mb": "megabytes",
}  # fmt: skip
UNITS = {
    unit: [f"{{}} {form}" for name in names.split(", ") for form in (name, re.sub(r"s\b", "", name, count=1))]
    for unit, names in _UNITS.items()
}
_ORDINALS = {
    "one": "first", "two": "second", "three": "third", "five": "fifth", "eight": "eighth", "nine": "ninth",
    "twelve": "twelfth",
}  # fmt: skip


def cardinal(number: int) -> list[str]:
    plain, british = _spelled(number, ""), _spelled(number, "and ")
    head, _, tail = british.rpartition(" and ")
    readings = {plain, british, f"{head.replace(' and ', ' ')} and {tail}" if head else plain}
    if 1000 < number < 10_000 and number // 100 % 10:
        hundreds, rest = f"{_spelled(number // 100, '')} hundred", number % 100
        readings |= {f"{hundreds} {link}{_spelled(rest, '')}" if rest else hundreds for link in ("", "and ")}
    return [*readings, *(f"a {it[4:]}" for it in readings if number > 99 and it.startswith("one "))]


def in_pairs(number: int) -> list[str]:
    """As years, rooms and flights are said: nineteen oh five, one twenty."""
    if not (100 < number < 10_000 and number % 100):
        return []
    return [f"{_spelled(number // 100, '')} {rest}" for rest in _two_digits(number % 100)]


def digits(figures: str) -> list[str]:
    """Those of a code, or after a decimal point."""
    spelled = " ".join(ONES[int(figure)] for figure in figures)
    pair = cardinal(int(figures)) if len(figures) == 2 and figures[0] != "0" else []
    return [*{spelled, spelled.replace("zero", "oh")}, *pair]


def decimal(whole: int, fraction: str) -> list[str]:
    starts = [f"{it} " for it in cardinal(whole)] + ([] if whole else ["", "oh ", "nought "])
    halves = [f"{it} and a half" for it in cardinal(whole)] if whole and fraction == "5" else []
    return [f"{start}point {rest}" for start, rest in product(starts, digits(fraction))] + halves


def ordinal(number: int) -> list[str]:
    def last_word(word: str) -> str:
        return _ORDINALS.get(word) or (f"{word[:-1]}ieth" if word.endswith("y") else f"{word}th")

    readings = [it.rpartition(" ") for it in cardinal(number)]
    said = [f"{head}{space}{last_word(last)}" for head, space, last in readings]
    return said + [it[4:] for it in said if number in SCALES.values() and it.startswith("one ")]


def plural(number: int) -> list[str]:
    """A decade: the nineteen nineties."""
    return [f"{it[:-1]}ies" if it.endswith("y") else f"{it}s" for it in cardinal(number) + in_pairs(number)]


def fraction(top: int, bottom: int) -> list[str]:
    parts = {2: ["half"], 4: ["quarter", "fourth"]}.get(bottom) or ordinal(bottom)
    if top == 1:
        return [f"{one} {part}" for one in ("one", "a") for part in parts] + ["half"] * (bottom == 2)
    return [f"{count} {part}s" for count in cardinal(top) for part in parts]


def clock(hour: int, minute: int) -> list[str]:
    hours, following = {_spelled(hour, ""), ONES[hour % 12 or 12]}, ONES[(hour + 1) % 12 or 12]
    if not minute:
        said = [f"{it}{end}" for it in (*hours, str(hour)) for end in ("", " o'clock")]
        return said + [f"{it} hundred" for it in _two_digits(hour)]

    def spans(minutes: int) -> list[str]:
        named = {15: ["quarter", "a quarter"], 30: ["half"]}.get(minutes, [])
        return [*named, _spelled(minutes, ""), f"{_spelled(minutes, '')} minutes"]

    return [
        *(f"{it} {rest}" for it in hours for rest in _two_digits(minute)),
        *(f"{span} {link} {it}" for span in spans(minute) for link in ("past", "after") for it in hours),
        *(f"{span} to {following}" for span in spans(60 - minute) if minute > 30),
    ]


def money(symbol: str, whole: int, cents: int) -> list[str]:
    """An amount with hundredths."""
    names, small = CURRENCIES[symbol]
    units, rest = [*cardinal(whole), str(whole), *["a"] * (whole == 1)], [*cardinal(cents), str(cents)]
    named = [f"{count} {name}" for count in rest for name in small]
    if not whole:
        return named
    tails = [*rest, *named, *(f"and {it}" for it in named)]
    bare = [f"{unit} {it}" for unit in cardinal(whole) for it in _two_digits(cents)]
    return [" ".join(words) for words in product(units, names, tails)] + bare


def _two_digits(number: int) -> list[str]:
    return (
        [_spelled(number, "")] if number > 9 else [f"{zero} {ONES[number]}" for zero in ("oh", "o", "zero")]
    )


@lru_cache(4096)
def _spelled(number: int, link: str) -> str:
    if number < 20:
        return ONES[number]
    if number < 100:
        return TENS[number // 10 - 2] + (f" {ONES[number % 10]}" if number % 10 else "")
    name, size = next((name, size) for name, size in SCALES.items() if number >= size)
    head, rest = f"{_spelled(number // size, link)} {name}", number % size
    return f"{head} {link if rest < 100 else ''}{_spelled(rest, link)}" if rest else head
