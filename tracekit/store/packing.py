"""Cuts values into texts that are stored once, and puts them together again.

A text is MessagePack, named by its digest. Messages, long strings and large list items are texts
of their own. A long list is a tree of chunks, so that one which grows shares all but its tail
with its earlier self. References are MessagePack extensions, which no JSON value can resemble.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256
from typing import Any, NamedTuple

from msgspec.msgpack import Decoder, Encoder, Ext

from tracekit.model.secrets import scrub

_REFERENCE, _CHUNK, _BIG_INTEGER = 1, 2, 3

#: A text costs about 100 bytes in rows and indexes, so smaller values stay where they are.
_WORTH_SHARING = 256
_CHUNK_OF_REFERENCES = 8
_CHUNK_OF_VALUES = 64
_MEMO_BYTES = 1_000_000
_MEMO_ENTRY_BYTES = 300

_PART_TYPES = ("text", "reasoning", "tool_call", "tool_call_response")
_SURROGATES = re.compile("[\ud800-\udfff]")
_encode = Encoder().encode
decode = Decoder().decode


class Text(NamedTuple):
    digest: bytes
    body: bytes
    searchable: bool
    children: tuple["Text", ...]


class Packer:
    """Remembers recent values, so that a history that is resent is not scrubbed again."""

    def __init__(self) -> None:
        self._recent: dict[tuple[bytes, bool], Text] = {}
        self._older: dict[tuple[bytes, bool], Text] = {}
        self._recent_bytes = 0

    def forget_old_values(self) -> None:
        if self._recent_bytes > _MEMO_BYTES:
            self._older, self._recent, self._recent_bytes = self._recent, {}, 0

    def pack(self, value: Any, searchable: bool) -> Text:
        return self._pack(*_encoded(value), searchable)

    def pack_fields(self, values: list[Any]) -> Text:
        """One searchable text of a few unrelated values."""
        lifted: dict[bytes, Text] = {}
        children: list[Text] = []
        fields = []
        for value in values:
            if value and not (isinstance(value, str) and value.isascii()):
                value = self._lift_items(_encoded(value)[0], True, lifted)
            fields.append(value and _link(scrub(value), True, lifted, children))
        return _text(fields, True, children)

    def _pack(self, value: Any, raw: bytes, searchable: bool) -> Text:
        key = (sha256(raw).digest(), searchable)
        if text := self._recent.get(key):
            return text
        text = self._recent[key] = self._older.get(key) or self._cut(value, raw, searchable)
        self._recent_bytes += len(text.body) + _MEMO_ENTRY_BYTES
        return text

    def _cut(self, value: Any, raw: bytes, searchable: bool) -> Text:
        # Shared items come out before scrubbing, which they have been through already. Long
        # strings come out after it, since the key above a string can show it to be a secret.
        lifted: dict[bytes, Text] = {}
        if len(raw) < _WORTH_SHARING:
            return _text(scrub(value), searchable, [])
        outline = scrub(self._lift_items(value, searchable, lifted))
        if not isinstance(outline, dict | list):
            return _text(outline, searchable, [])
        children: list[Text] = []
        return _text(_link(outline, searchable, lifted, children), searchable, children)

    def _lift_items(self, value: Any, searchable: bool, lifted: dict[bytes, Text]) -> Any:
        if isinstance(value, dict):
            return {
                key: self._lift_items(item, searchable, lifted)
                if isinstance(item, dict | list)
                else item
                for key, item in value.items()
            }
        if not isinstance(value, list):
            return value
        items = []
        for item in value:
            if isinstance(item, dict | list) and not _is_part(item):
                raw = _encode(item)
                if len(raw) >= _WORTH_SHARING or (isinstance(item, dict) and "role" in item):
                    text = self._pack(item, raw, searchable)
                    item = Ext(_REFERENCE, text.digest)
                    lifted[text.digest] = text
            items.append(item)
        return items


def _is_part(item: Any) -> bool:
    """A message's part stays in its message; only its long strings move out."""
    return isinstance(item, dict) and item.get("type") in _PART_TYPES


def _link(value: Any, searchable: bool, lifted: dict[bytes, Text], children: list[Text]) -> Any:
    """Move long strings and chunks of lists out, and collect the texts that are referred to."""
    if isinstance(value, str):
        if len(value) < _WORTH_SHARING:
            return value
        children.append(_text(value, searchable, []))
        return Ext(_REFERENCE, children[-1].digest)
    if isinstance(value, dict):
        return {key: _link(item, searchable, lifted, children) for key, item in value.items()}
    if isinstance(value, list):
        return _link_list(value, searchable, lifted, children)
    if isinstance(value, Ext) and value.code != _BIG_INTEGER:
        children.append(lifted[bytes(value.data)])
    return value


def _link_list(
    items: list[Any], searchable: bool, lifted: dict[bytes, Text], children: list[Text]
) -> list[Any]:
    tail: list[Any] = []
    while items:
        width = _CHUNK_OF_REFERENCES if isinstance(items[0], Ext) else _CHUNK_OF_VALUES
        whole = len(items) - len(items) % width
        tail[:0] = [_link(item, searchable, lifted, children) for item in items[whole:]]
        chunks = []
        for at in range(0, whole, width):
            inner: list[Text] = []
            body = [_link(item, searchable, lifted, inner) for item in items[at : at + width]]
            chunk = _text(body, searchable, inner)
            lifted[chunk.digest] = chunk
            chunks.append(Ext(_CHUNK, chunk.digest))
        items = chunks
    return tail


def _text(value: Any, searchable: bool, children: list[Text]) -> Text:
    body = _encode(value)
    digest = sha256(body if searchable else b"\xc1" + body).digest()[:16]  # C1 starts no value
    return Text(digest, body, searchable, tuple(children))


def _encoded(value: Any) -> tuple[Any, bytes]:
    try:
        return value, _encode(value)
    except (UnicodeEncodeError, OverflowError, TypeError):
        value = _encodable(value)
        return value, _encode(value)


def _encodable(value: Any) -> Any:
    if isinstance(value, dict):
        return {_encodable(str(key)): _encodable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encodable(item) for item in value]
    if isinstance(value, int):
        return value if -(2**63) <= value < 2**64 else Ext(_BIG_INTEGER, hex(value).encode())
    if value is None or isinstance(value, float):
        return value
    return _SURROGATES.sub("\ufffd", str(value))


def with_descendants(roots: Iterable[Text]) -> dict[bytes, Text]:
    found: dict[bytes, Text] = {}
    pending = list(roots)
    while pending:
        text = pending.pop()
        if text.digest not in found:
            found[text.digest] = text
            pending.extend(text.children)
    return found


def references(value: Any) -> Iterator[bytes]:
    """The digests that a decoded text refers to."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            pending.extend(item.values())
        elif isinstance(item, list):
            pending.extend(item)
        elif isinstance(item, Ext) and item.code != _BIG_INTEGER:
            yield bytes(item.data)


def big_integer(value: Ext) -> int | None:
    return int(bytes(value.data), 16) if value.code == _BIG_INTEGER else None


class Unpacker:
    """Rebuilds values from decoded texts. Values that share a text share the object."""

    def __init__(self, decoded: Mapping[bytes, Any]) -> None:
        self._decoded = decoded
        self._values: dict[bytes, Any] = {}

    def value(self, digest: bytes) -> Any:
        if digest not in self._values:
            self._values[digest] = self._resolve(self._decoded[digest])
        return self._values[digest]

    def _resolve(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._resolve(item) for key, item in value.items()}
        if isinstance(value, list):
            items: list[Any] = []
            for item in value:
                if isinstance(item, Ext) and item.code == _CHUNK:
                    items += self.value(bytes(item.data))
                else:
                    items.append(self._resolve(item))
            return items
        if isinstance(value, Ext):
            return big_integer(value) or self.value(bytes(value.data))
        return value
