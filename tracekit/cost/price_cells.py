"""Headings, numbers and flags of a price file, as people write them."""

import re
from collections.abc import Iterable

from tracekit.cost.entries import RATES
from tracekit.cost.price_units import without_unit

FIELDS = ("model", "provider", *RATES, "free", "alias_of", "currency", "notes")

_FIELD_BY_WORDS = {field.replace("_", ""): field for field in FIELDS} | {
    "name": "model",
    "modelname": "model",
    "modelid": "model",
    "prompt": "input",
    "completion": "output",
    "cachedinput": "cache_read",
    **dict.fromkeys(
        ("note", "comment", "comments", "remarks", "description", "source", "url"), "notes"
    ),
}
#: What a heading may add to its field and its unit without changing their meaning.
_FILLER = re.compile(r"price|cost|rate|usd|dollars|(per)?(1?million|1m|mtok)|perm|tokens?")
_CURRENCY = re.compile(r"^(us\$|\$|usd)|(\$|usd)$|\s", re.IGNORECASE)
_NO_RATE = frozenset({"", "-", "–", "—", "n/a", "#n/a", "na", "null", "none", "nan"})
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")
_PLAIN = re.compile(r"[-+]?\d*([.,])\d+(e[-+]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,'])\d{3}(\1\d{3})*(?!\1)[.,]\d+")
_FLAGS = dict.fromkeys(("true", "yes", "y", "x", "1"), True) | dict.fromkeys(
    ("false", "no", "n", "0", "-"), False
)


def field_named(heading: str) -> str | None:
    words = re.sub(r"[\W_]", "", without_unit(heading))
    if "pertok" in words:  # a unit that was not understood must not pass as filler
        return None
    return _FIELD_BY_WORDS.get(words) or _FIELD_BY_WORDS.get(_FILLER.sub("", words))


def decimal_marks(values: Iterable[object]) -> set[str]:
    """The decimal marks in those of a file's numbers that can only be read one way."""
    texts = (_CURRENCY.sub("", value.strip()) for value in values if isinstance(value, str))
    return {
        m[1] for text in texts if (m := _PLAIN.fullmatch(text)) and not _AMBIGUOUS.fullmatch(text)
    }


def read_amount(field: str, value: object, marks: set[str]) -> object:
    """The value in a form that `Decimal` reads, None if blank, or unchanged if it is no number."""
    if not isinstance(value, str):
        return value
    if value.strip().lower() in _NO_RATE:
        return None
    text = _CURRENCY.sub("", value.strip())
    if (match := _AMBIGUOUS.fullmatch(text)) and (marks or {"."}) != {match[1]}:
        raise ValueError(
            f"{field} {value!r} is ambiguous, as {match[1]!r} may mark decimals or thousands; "
            f"write {text.replace(',', '.')}0 or {text.replace(match[1], '')}"
        )
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    is_number = (text.isdigit() or _PLAIN.fullmatch(text)) and not re.search(r"\d\s+\d", value)
    return text.replace(",", ".") if is_number else value


def read_flag(value: object) -> object:
    return _FLAGS.get(str(value).strip().lower(), value)
