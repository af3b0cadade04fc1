"""Lists that were flattened into attributes, as in `PREFIX0.role` and `PREFIX1.role`."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from tracekit.otel.incoming.memo import Memo

_Item = TypeVar("_Item")
Row = dict[str, Any]

_MOST_LAYOUTS = 512
#: In characters, of all the keys together.
_LONGEST_REMEMBERED = 8000
_TEXT = frozenset({str})


class _Layout(NamedTuple):
    #: Row after row.
    keys: tuple[str, ...]
    #: Each row's fields, and their place among the keys.
    rows: list[tuple[tuple[str, ...], slice]]


class _Layouts(dict[tuple[str, ...], _Layout]):
    """By a prefix and then all the keys, as one sender's spans have the same again and again."""

    def __missing__(self, names: tuple[str, ...]) -> _Layout:
        layout = _layout(names[0], names[1:])
        if sum(map(len, names)) < _LONGEST_REMEMBERED:
            if len(self) >= _MOST_LAYOUTS:
                self.clear()
            self[names] = layout
        return layout


_layouts = _Layouts()


def take_rows(values: dict[str, Any], prefix: str) -> list[Row]:
    """Each item's fields, in order. They are removed from `values`."""
    keys, rows = _layouts[prefix, *values]
    if not rows:
        return []
    taken = tuple(map(values.pop, keys))
    return [dict(zip(fields, taken[place], strict=True)) for fields, place in rows]


def read_rows(
    values: dict[str, Any], prefix: str, read: Callable[[Row], _Item], memo: Memo
) -> list[_Item]:
    """What `read` makes of each of `take_rows`. Equal rows of text give the same object."""
    keys, rows = _layouts[prefix, *values]
    if not rows:
        return []
    taken = tuple(map(values.pop, keys))
    if _TEXT.issuperset(map(type, taken)):
        return [memo[_read, read, fields, taken[place]] for fields, place in rows]
    return [_read_any_row(read, fields, taken[place], memo) for fields, place in rows]


def read_row(row: Row, read: Callable[[Row], _Item], memo: Memo) -> _Item:
    """As `read_rows`, for one row."""
    return _read_any_row(read, tuple(row), tuple(row.values()), memo)


def _read_any_row(
    read: Callable[[Row], _Item], fields: tuple[str, ...], values: tuple[Any, ...], memo: Memo
) -> _Item:
    is_text = _TEXT.issuperset(map(type, values))
    return memo[_read, read, fields, values] if is_text else _read(read, fields, values)


def _read(read: Callable[[Row], _Item], fields: tuple[str, ...], values: tuple[Any, ...]) -> _Item:
    return read(dict(zip(fields, values, strict=True)))


def _layout(prefix: str, keys: tuple[str, ...]) -> _Layout:
    if prefix not in "".join(keys):
        return _Layout((), [])
    found: dict[int, list[tuple[str, str]]] = {}
    for key in keys:
        if key.startswith(prefix):
            index, _, field = key[len(prefix) :].partition(".")
            if field and index.isdecimal() and len(index) < 10:
                found.setdefault(int(index), []).append((field, key))
    ordered: list[str] = []
    rows = []
    for number in sorted(found):
        fields, own = zip(*found[number], strict=True)
        rows.append((fields, slice(len(ordered), len(ordered) + len(own))))
        ordered += own
    return _Layout(tuple(ordered), rows)
