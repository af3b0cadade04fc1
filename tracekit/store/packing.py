"""Cuts values into texts that are stored once, and puts them together again.

A text is MessagePack, named by its digest. Messages, long strings and large list items are texts
of their own. A long list is a tree of chunks, so that one which grows shares all but its tail
with its earlier self, and a very long string is such a list of pieces. References are MessagePack
extensions, which no JSON value can resemble.
"""

import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import partial
from hashlib import sha256
from typing import Any

from msgspec import Raw
from msgspec.msgpack import Decoder, Encoder, Ext

from tracekit.model.secrets import Scrubber

_REFERENCE, _CHUNK, _BIG_INTEGER, _PIECES = 1, 2, 3, 4

#: A text costs about 100 bytes in rows and indexes, so smaller values stay where they are.
_WORTH_SHARING = 256
#: The same for a value that is expected to recur.
_WORTH_REFERRING_TO = 96
_CHUNK_OF_REFERENCES = 8
_CHUNK_OF_VALUES = 64
_WORTH_CUTTING = 16_000
_SHORTEST_PIECE = 2000
#: A piece repeats the end of the one before, so that a phrase across the cut is in one text.
#: Stored texts depend on this number.
_OVERLAP = 256
_MEMO_BYTES = 1_000_000
_MEMO_ENTRY_BYTES = 300

_SCALARS = frozenset({int, float, bool, type(None)})
_PART_TYPES = ("text", "reasoning", "tool_call", "tool_call_response")
_UNENCODABLE = (UnicodeEncodeError, OverflowError, TypeError)
_SURROGATES = re.compile("[\ud800-\udfff]")
_encode = Encoder().encode
decode = Decoder().decode


class Text:
    __slots__ = ("body", "children", "digest", "mention", "searchable")

    def __init__(self, body: bytes, searchable: bool, children: Sequence["Text"], code: int):
        self.digest = sha256(body if searchable else b"\xc1" + body).digest()[:16]  # C1: no value
        self.body = body
        self.searchable = searchable
        self.children = children
        #: What stands for this text in another.
        self.mention = Ext(code, self.digest)

    @property
    def is_chunk(self) -> bool:
        return self.mention.code == _CHUNK


class RecentTexts:
    """Texts by their unscrubbed values, so that a history that is resent is not scrubbed again."""

    def __init__(self) -> None:
        self._recent: dict[tuple[bytes, bool], Text] = {}
        self._older: dict[tuple[bytes, bool], Text] = {}
        self._recent_bytes = 0

    def get(self, key: tuple[bytes, bool]) -> Text | None:
        if (text := self._recent.get(key)) is None and (text := self._older.get(key)):
            self.put(key, text)
        return text

    def put(self, key: tuple[bytes, bool], text: Text) -> None:
        self._recent[key] = text
        self._recent_bytes += len(text.body) + _MEMO_ENTRY_BYTES
        self._recent_bytes += sum(len(child.body) for child in text.children)

    def forget_old(self) -> None:
        if self._recent_bytes > _MEMO_BYTES:
            self._older, self._recent, self._recent_bytes = self._recent, {}, 0


class Packer:
    """Scrubs and cuts the values of one batch, during which none of them changes."""

    def __init__(self, recent: RecentTexts, *, searchable: bool) -> None:
        self._recent = recent
        self._searchable = searchable
        self._scrubber = Scrubber()
        self._by_identity: dict[int, Text] = {}
        #: The objects of `_by_identity`, whose ids must not be reused.
        self._alive: list[Any] = []
        self._chunks: dict[tuple[Text, ...], Text] = {}
        self._strings: dict[str, Text] = {}
        self._mentioned: list[Text] = []
        self._encode_outline = Encoder(enc_hook=partial(_mention, self._mentioned)).encode

    def pack(self, value: Any) -> Text:
        """The value may hold what `recurring` returned."""
        try:
            return self._text(self._outline(value))
        except _UNENCODABLE:
            return self._text(self._outline(_encodable(value)))

    def pack_fields(self, *values: Any) -> Text:
        """One text of a few unrelated values."""
        try:
            return self._text([value and self._outline(value) for value in values])
        except _UNENCODABLE:
            return self._text([self._outline(_encodable(value)) for value in values])

    def recurring(self, value: Any) -> Text:
        """The text of a value that other spans probably have too."""
        if text := self._by_identity.get(id(value)):
            return text
        try:
            return self._shared(value, _encode(value))
        except _UNENCODABLE:
            return self.pack(value)

    def _shared(self, value: Any, raw: bytes) -> Text:
        key = (sha256(raw).digest(), self._searchable)
        if (text := self._recent.get(key)) is None:
            self._recent.put(key, text := self._text(self._outline(value)))
        self._by_identity[id(value)] = text
        self._alive.append(value)
        return text

    def _outline(self, value: Any) -> Any:
        """The value without credentials, and with texts in place of its large parts."""
        if isinstance(value, str):
            value = self._scrubber.text(value)
            return value if len(value) < _WORTH_SHARING else self._string(value)
        if isinstance(value, dict):
            return {
                key: item if type(item) in _SCALARS else self._outline(item)
                for key, item in self._scrubber.by_keys(value).items()
            }
        if isinstance(value, (list, tuple)):
            return value and self._list(value)
        if type(value) is Text and len(value.body) < _WORTH_REFERRING_TO and not value.children:
            return Raw(value.body)
        return value

    def _list(self, items: Sequence[Any]) -> list[Any]:
        seen = self._by_identity.get
        outlines = [seen(id(item)) or self._item(item) for item in self._scrubber.as_pair(items)]
        return outlines if len(outlines) < _CHUNK_OF_REFERENCES else self._tree(outlines)

    def _item(self, item: Any) -> Any:
        is_dict = isinstance(item, dict)
        # A message's part stays in its message; only its large values move out.
        if item.get("type") not in _PART_TYPES if is_dict else isinstance(item, list):
            raw = _encode(item)
            if len(raw) >= _WORTH_SHARING or (is_dict and "role" in item):
                return self._shared(item, raw)
        return self._outline(item)

    def _tree(self, items: list[Any]) -> list[Any]:
        tail: list[Any] = []
        while items:
            width = _CHUNK_OF_REFERENCES if type(items[0]) is Text else _CHUNK_OF_VALUES
            whole = len(items) - len(items) % width
            tail[:0] = items[whole:]
            items = [self._chunk(tuple(items[at : at + width])) for at in range(0, whole, width)]
        return tail

    def _chunk(self, items: tuple[Any, ...]) -> Text:
        if set(map(type, items)) != {Text}:
            return self._text(items, _CHUNK)
        if (chunk := self._chunks.get(items)) is None:
            chunk = self._chunks[items] = self._text(items, _CHUNK)
        return chunk

    def _string(self, value: str) -> Text:
        if len(value) >= _WORTH_CUTTING and len(pieces := list(_pieces(value))) > 1:
            return self._text(self._tree([self._whole_string(p) for p in pieces]), _PIECES)
        return self._whole_string(value)

    def _whole_string(self, value: str) -> Text:
        if (text := self._strings.get(value)) is None:
            text = self._strings[value] = self._text(value)
        return text

    def _text(self, outline: Any, code: int = _REFERENCE) -> Text:
        self._mentioned.clear()
        body = self._encode_outline(outline)
        return Text(body, self._searchable, tuple(self._mentioned), code)


def _mention(mentioned: list[Text], text: object) -> Ext:
    if not isinstance(text, Text):
        raise TypeError(f"{type(text).__name__} is not JSON data")
    mentioned.append(text)
    return text.mention


def _pieces(text: str) -> Iterator[str]:
    """Cut at line ends. Adding to the text changes only its last piece."""
    start = 0
    while cut := text.find("\n", start + _SHORTEST_PIECE) + 1:
        yield text[start:cut]
        start = cut - _OVERLAP
    yield text[start:]


def _encodable(value: Any) -> Any:
    if isinstance(value, dict):
        return {_encodable(str(key)): _encodable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encodable(item) for item in value]
    if isinstance(value, int):
        return value if -(2**63) <= value < 2**64 else Ext(_BIG_INTEGER, hex(value).encode())
    if value is None or isinstance(value, float | Text):
        return value
    return _SURROGATES.sub("\ufffd", str(value))


def with_descendants(roots: Iterable[Text], without: Container[bytes] = ()) -> dict[bytes, Text]:
    found: dict[bytes, Text] = {}
    pending = list(roots)
    while pending:
        text = pending.pop()
        if text.digest not in found and text.digest not in without:
            found[text.digest] = text
            pending.extend(text.children)
    return found


def value_of(text: Text) -> Any:
    decoded = {digest: decode(part.body) for digest, part in with_descendants([text]).items()}
    return Unpacker(decoded).value(text.digest)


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
        if isinstance(value, Ext) and value.code == _PIECES:
            first, *others = self.value(bytes(value.data))
            return "".join([first, *(piece[_OVERLAP:] for piece in others)])
        if isinstance(value, Ext):
            return big_integer(value) or self.value(bytes(value.data))
        return value
