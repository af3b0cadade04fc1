"""The unit and currency that a price file's titles and headings state."""

import re
import unicodedata

MILLION = 1_000_000

_SIZES = {"k": 1000, "thousand": 1000, "m": MILLION, "mio": MILLION, "million": MILLION}
_SIZE = rf"(?P<size>{'|'.join(_SIZES)})"
_NUMBER = r"(?P<number>\d{1,3}(?:[,.' ]\d{3})+|\d+)"
_TOKENS = r"(?:(?:input|output) )?tok(?:ens?)?"
_UNIT = re.compile(
    rf"(?P<per>(?:\b(?:per|pro|je)|/) ?)?(?(per)|\b){_NUMBER}? ?{_SIZE}? ?(?P<tokens>{_TOKENS})?"
    r"(?![a-z\d])"
)
_OTHER_UNIT = re.compile(r"(\bper|/) ?(\d[\d,.]*)? ?(k|m|thousand|million)? ?char(acter)?s?\b")
_OTHER_MONEY = re.compile(
    r"\b(eur|euros?|gbp|pounds?|jpy|yen|cny|rmb|yuan|inr|rupees?|chf|cad|aud|nzd|sgd|hkd|krw|brl"
    r"|mxn|sek|nok|dkk|pln|czk|rub|zar|cents?|ct)\b|\b(a|au|c|ca|nz|hk|r|s)\$|[元円]"
)


def tokens_per_rate(text: str) -> int | None:
    """How many tokens the text says that a rate is for. Raises unless it is in US dollars."""
    words = _words(text)
    signs = [sign for sign in text if sign != "$" and unicodedata.category(sign) == "Sc"]
    if money := next(iter(signs), None) or next((m[0] for m in _OTHER_MONEY.finditer(words)), None):
        raise ValueError(f"prices must be in US dollars, but {text!r} says {money.upper()}")
    if _OTHER_UNIT.search(words):
        raise ValueError(f"rates must be for tokens, but {text!r} says characters")
    stated = {count for match in _UNIT.finditer(words) if (count := _count(match))}
    if len(stated) > 1:
        raise ValueError(f"{text!r} names more than one unit")
    return stated.pop() if stated else None


def without_unit(heading: str) -> str:
    return _UNIT.sub(lambda match: "" if _count(match) else match[0], _words(heading))


def _words(text: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    return re.sub(r"[\s_-]+", " ", spaced).lower()


def _count(match: re.Match[str]) -> int | None:
    count = int(re.sub(r"\D", "", match["number"] or "1")) * _SIZES.get(match["size"], 1)
    is_usual = count in (1000, MILLION)
    if match["per"]:  # but not a date, such as 12/2025
        return count if match["tokens"] or match["size"] or is_usual else None
    return count if match["tokens"] and is_usual else None
