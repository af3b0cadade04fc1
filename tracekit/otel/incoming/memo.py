"""Reads what a request repeats only once. An agent resends its history with every call."""

from collections.abc import Callable
from typing import Any, TypeVar

_Result = TypeVar("_Result")

_MOST_ENTRIES = 20_000


class Memo(dict[tuple[Any, ...], Any]):
    """`memo[read, a, b]` is `read(a, b)`, and the same object each time, so never change it.

    It holds content, and so lasts for one request. Arguments must be hashable, and never numbers
    that a sender chose, since 1, 1.0 and True are one key.
    """

    def __missing__(self, key: tuple[Any, ...]) -> Any:
        if len(self) >= _MOST_ENTRIES:
            self.clear()
        value = self[key] = key[0](*key[1:])
        return value

    def of_text(self, read: Callable[[Any], _Result], value: Any) -> _Result:
        """`read(value)`, remembered if the value is text, as nearly all attributes are."""
        result: _Result = self[read, value] if type(value) is str else read(value)
        return result
