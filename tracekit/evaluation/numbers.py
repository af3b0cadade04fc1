"""Finds the number that an answer gives."""

import re
from decimal import Decimal, InvalidOperation
from fractions import Fraction

_NUMBER = re.compile(
    r"""(?<![\w.])(?<![A-Za-z]-)
    (?P<sign>(?<![\w)])[-\u2212])?[$€£¥]?
    (?P<digits>
        \d{1,3}(?:[\u00a0\u202f\u2009'\u2019_\ ]\d{3}(?!\d))+(?:[.,]\d+)?
        | \d+(?:[.,]\d+)*
        | \.\d+
    )
    (?:[eE](?P<exponent>[-+]?\d{1,3})(?!\d) | /(?P<divisor>[1-9]\d{0,8})(?![\d/]))?
    (?:\s(?P<scale>thousand|million|billion|trillion)\b)?""",
    re.VERBOSE | re.ASCII,
)
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_CUE = re.compile(r"\banswer(?:\s+is\b|\W{0,3}:)|####|\\boxed\{", re.IGNORECASE)


def numbers_in(text: str, decimal: str = ".") -> list[tuple[str, Fraction | None]]:
    """Each as written, with its value: None where `decimal` cannot be its decimal mark."""
    return [(match[0], _value(match, decimal)) for match in _NUMBER.finditer(text)]


def final_number(text: str, decimal: str = ".") -> tuple[str, Fraction | None] | None:
    """The first after the last "answer is", or else the last outside brackets."""
    cues = list(_CUE.finditer(text))
    if cues and (found := numbers_in(text[cues[-1].end() :], decimal)):
        return found[0]
    unbracketed = re.sub(r"\([^()]*\)|\[[^][]*\]", " ; ", text)
    found = numbers_in(unbracketed, decimal) or numbers_in(text, decimal)
    return found[-1] if found else None


def _value(match: re.Match[str], decimal: str) -> Fraction | None:
    grouping = "," if decimal == "." else "."
    whole, _, fraction = re.sub(r"[^\d.,]", "", match["digits"]).partition(decimal)
    first, *groups = whole.split(grouping)
    # Groups of two are India's: 12,34,567.
    if groups and (len(groups[-1]) != 3 or len(first) > 3 or first.startswith("0")):
        return None
    try:
        digits = f"{first}{''.join(groups)}.{fraction}e{match['exponent'] or 0}"
        value = Fraction(Decimal(digits))
    except InvalidOperation:
        return None
    value *= Fraction(_SCALES.get(match["scale"], 1), int(match["divisor"] or 1))
    return -value if match["sign"] else value
