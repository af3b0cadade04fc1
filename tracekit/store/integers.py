"""Many integers to and from the database, without a parameter or a row for each."""

from collections.abc import Iterable

import msgspec
from sqlalchemy import ColumnElement, Text, cast, func, literal_column

_decode = msgspec.json.Decoder(list[int]).decode


def among(column: ColumnElement[int], keys: Iterable[int]) -> ColumnElement[bool]:
    return column.in_([literal_column(",".join(map(str, keys)) or "-1")])  # no key is negative


def joined(column: ColumnElement[int]) -> ColumnElement[str]:
    """An aggregate, for `split`."""
    return func.aggregate_strings(cast(column, Text), ",")


def split(text: str | None) -> list[int]:
    return _decode(f"[{text or ''}]")
