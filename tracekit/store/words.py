"""The form in which texts and search words are compared.

Deleting from the index repeats this work, so a change here needs a migration that reindexes.
"""

import unicodedata
from typing import Any

from msgspec.msgpack import Ext

from tracekit.store.packing import big_integer

_PART_STRUCTURE = ("type", "id", "is_error")


def fold(text: str) -> str:
    """Without case, with one spelling for each accent and one space for any gap."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    text = text.lower().replace("\x00", "\ufffd")
    return " ".join(text.split()) if "  " in text or not text.isprintable() else text


def words_of(value: Any) -> str:
    """What a decoded text says, a value to a line, so that no phrase spans two values."""
    return "\n".join(map(fold, values_of(value)))


def values_of(value: Any) -> list[str]:
    """The searchable values within a value, as they were written."""
    lines: list[str] = []
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            lines.append(item)
        elif isinstance(item, list):
            pending += item
        elif isinstance(item, dict):
            pending += _message_values(item) if "parts" in item else (*item, *item.values())
        elif isinstance(item, Ext):
            pending.append(big_integer(item))
        elif item is not None:
            lines.append(str(item))
    return lines


def _message_values(message: dict[str, Any]) -> list[Any]:
    """A message without its structure, or `text` and `user` would match every trace."""
    if "role" not in message or not isinstance(message["parts"], list):
        return [*message, *message.values()]
    values = [value for key, value in message.items() if key not in ("role", "parts")]
    for part in message["parts"]:
        if isinstance(part, dict):
            values += (value for key, value in part.items() if key not in _PART_STRUCTURE)
        else:
            values.append(part)
    return values
