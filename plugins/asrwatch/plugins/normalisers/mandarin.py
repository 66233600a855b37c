"""The ways to say a numeral in Mandarin. A reading is Simplified characters, and perhaps figures."""

import re
from functools import lru_cache
from itertools import product

DIGITS = "零一二三四五六七八九"
SCALES = {"亿": 10**8, "万": 10**4, "千": 1000, "百": 100, "十": 10}

MINUS = "负", "零下"
TO = "到", "至"
SYMBOLS = {"+": ["加"], "=": ["等于"], "-": [*TO, "比", "杠"], "~": TO, ":": ["比"]}
CURRENCIES = {
    "¥": (["元", "块", "块钱", "日元"], ["角", "毛"]),
    "$": (["美元", "美金"], ["美分"]),
    "€": (["欧元"], ["欧分"]),
    "£": (["英镑"], ["便士"]),
    "₹": (["卢比"], []),
}
UNITS = {
    "%": ["百分之{}"], "‰": ["千分之{}"], "°": ["{}度"], "°c": ["{}度", "{}摄氏度", "摄氏{}度"],
    "°f": ["{}华氏度", "华氏{}度"], "km": ["{}公里", "{}千米"], "cm": ["{}厘米", "{}公分"], "mm": ["{}毫米"],
    "kg": ["{}公斤", "{}千克"], "mg": ["{}毫克"], "ml": ["{}毫升"],
}  # fmt: skip

_FIGURES = str.maketrans("0123456789", DIGITS)
_CLIPPED = re.compile("(?:万.千|千.百|百.十)$")


def cardinal(number: int) -> list[str]:
    """With 二 for each 2 of a larger number, since a passage reads 两千 as 二千."""
    if number < 10:
        return [DIGITS[number], "两"] if number == 2 else [DIGITS[number]]
    full = _spelled(number)
    readings = {full.removeprefix("一") if full.startswith("一十") else full, full}
    readings |= {it.replace("零一十", "零十") for it in readings}
    return [*readings, *(it[:-1] for it in readings if _CLIPPED.search(it))]  # 一万五 is 15,000


def in_pairs(number: int) -> list[str]:
    return []


def digits(figures: str) -> list[str]:
    """Those of a code."""
    spelled = figures.translate(_FIGURES)
    return [spelled, spelled.replace("一", "幺")] if len(figures) > 1 else []


def decimal(whole: int, fraction: str) -> list[str]:
    return [f"{start}点{fraction.translate(_FIGURES)}" for start in cardinal(whole)]


def ordinal(number: int) -> list[str]:
    return [f"第{it}" for it in cardinal(number) if it != "两"]


def plural(number: int) -> list[str]:
    return []


def fraction(top: int, bottom: int) -> list[str]:
    return [f"{below}分之{above}" for below, above in product(cardinal(bottom), cardinal(top))]


def clock(hour: int, minute: int) -> list[str]:
    hours = {*cardinal(hour), *cardinal(hour % 12 or 12), str(hour)}
    counts = [*cardinal(minute), str(minute)]
    counts += [f"零{DIGITS[minute]}", f"0{minute}"] if minute < 10 else []
    minutes = [f"{count}{end}" for count in counts for end in ("", "分")] if minute else []
    minutes += {0: ["", "整", "钟"], 15: ["一刻"], 30: ["半"], 45: ["三刻"]}.get(minute, [])
    return ["".join(words) for words in product(hours, "点时", minutes)]


def money(symbol: str, whole: int, cents: int) -> list[str]:
    """An amount with hundredths."""
    names, small = CURRENCIES[symbol]
    if symbol == "¥":
        tens, ones = divmod(cents, 10)
        dimes = (
            [f"{count}{name}" for count in [*cardinal(tens), str(tens)] for name in small] if tens else ["零"]
        )
        tails = [f"{dime}{DIGITS[ones]}{end}" for dime in dimes for end in ("", "分")] if ones else dimes
        tails += [DIGITS[tens], str(tens)] if whole and not ones else []
    else:
        tails = [f"{count}{name}" for count in cardinal(cents) for name in small]
    if not whole:
        return [tail.removeprefix("零") for tail in tails if tail[-1] in "角毛分士" or len(tail) > 2]
    return ["".join(words) for words in product([*cardinal(whole), str(whole)], names, tails)]


@lru_cache(4096)
def _spelled(number: int) -> str:
    if number < 10:
        return DIGITS[number]
    name, size = next((name, size) for name, size in SCALES.items() if number >= size)
    head, rest = _spelled(number // size) + name, number % size
    return head + "零" * (rest < size // 10) + _spelled(rest) if rest else head
