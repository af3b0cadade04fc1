"""Removes credentials from plain data. Consumers run this, off the application's thread."""

from collections.abc import Sequence
from dataclasses import fields, replace
from operator import is_
from typing import Any, TypeVar

from tracekit.model.credentials import (
    REDACTED,
    is_credential,
    is_credential_pair,
    known_credentials,
    suspicion_of,
)
from tracekit.model.secret_text import Range, find_credentials
from tracekit.model.span import Span, copy_span

_Record = TypeVar("_Record")

_SHORTEST_SUSPECT_TEXT = 10
_SPAN_VALUES = ("name", "input", "output", "tags", "metadata", "project", "session", "user")
_MAX_CLEAN_TEXTS = 8192
#: Private keys aside, no credential that runs over a line end is this long.
_REACH = 8192

#: Hashes, which keep no text alive. An agent's history comes back with every turn.
_clean_texts: set[int] = set()
#: The length of the latest long clean text, by the hash of its start.
_clean_starts: dict[int, int] = {}


def scrub_text(text: str) -> str:
    return _scrub_text(text, known_credentials())


def scrub(value: Any) -> Any:
    """JSON data without its credentials. What is clean is returned itself, not copied."""
    return Scrubber().value(value)


def scrub_span(span: Span) -> Span:
    """A copy of the span without credentials. Prices nothing."""
    scrubber = Scrubber()
    copy = copy_span(span)
    for name in _SPAN_VALUES:
        setattr(copy, name, scrubber.value(getattr(span, name)))
    copy.model = span.model and scrubber.text(span.model)
    copy.error = span.error and _scrub_record(span.error, scrubber)
    copy.call = span.call and _scrub_record(span.call, scrubber)
    copy.events = [_scrub_record(event, scrubber) for event in copy.events]
    return copy


class Scrubber:
    """Knows the credentials of the moment when it was made, so it is for one piece of work."""

    def __init__(self) -> None:
        self._known = known_credentials()
        #: Keys that are no credential, and say nothing about their values.
        self._plain_keys: set[Any] = set()

    def text(self, text: str) -> str:
        return _scrub_text(text, self._known)

    def value(self, value: Any) -> Any:
        if isinstance(value, str):
            return _scrub_text(value, self._known)
        if isinstance(value, dict):
            named = self.by_keys(value)
            result = {key: self.value(item) for key, item in named.items()}
            return named if all(map(is_, result.values(), named.values())) else result
        if isinstance(value, list | tuple):
            paired = self.as_pair(value)
            items = [self.value(item) for item in paired]
            return paired if all(map(is_, items, paired)) else items
        return value

    def by_keys(self, value: dict[Any, Any]) -> dict[Any, Any]:
        """With clean keys, and without the values that they give away. Goes no deeper."""
        if self._plain_keys.issuperset(value):
            return value
        result, changed = {}, False
        for key, item in value.items():
            name = key
            if isinstance(key, str) and (name := self.text(key)) is not key:
                while name in result or name in value:
                    name += "'"
            # `{"name": "Authorization", "value": ...}` is how HAR and Kubernetes spell a pair.
            label = value.get("name", value.get("key")) if key == "value" else key
            suspect = isinstance(label, str) and suspicion_of(label)
            result[name] = REDACTED if suspect and is_credential(str(label), item) else item
            changed = changed or name is not key or result[name] is not item
            if name is key and not suspect and key != "value":
                self._plain_keys.add(key)
        return result if changed else value

    def as_pair(self, items: Sequence[Any]) -> Sequence[Any]:
        """Without the second of two items, if the first is its header. Goes no deeper."""
        is_pair = len(items) == 2 and isinstance(items[0], str) and isinstance(items[1], str)
        if is_pair and is_credential_pair(*map(self.text, items)):
            return [items[0], REDACTED]
        return items


def _scrub_record(record: _Record, scrubber: Scrubber) -> _Record:
    source: Any = record
    values = {field.name: scrubber.value(getattr(source, field.name)) for field in fields(source)}
    scrubbed: _Record = replace(source, **values)
    return scrubbed


def _search(text: str) -> list[Range]:
    is_long = len(text) > 2 * _REACH
    start = _end_of_clean_start(text) if is_long else 0
    if (not start or any(find_credentials(text[start:]))) and (
        ranges := list(find_credentials(text))
    ):
        return ranges
    if len(_clean_texts) >= _MAX_CLEAN_TEXTS:
        _clean_texts.clear()
        _clean_starts.clear()
    _clean_texts.add(hash(text))
    if is_long:
        _clean_starts[hash(text[:_REACH])] = len(text)
    return []


def _end_of_clean_start(text: str) -> int:
    """Where to resume in a text, such as a scratchpad, that has grown since it was found clean."""
    length = _clean_starts.get(hash(text[:_REACH]))
    if length is None or hash(text[:length]) not in _clean_texts or "PRIVATE KEY" in text:
        return 0
    return text.rfind("\n", 0, length - _REACH) + 1


def _scrub_text(text: str, known: tuple[str, ...]) -> str:
    if len(text) < _SHORTEST_SUSPECT_TEXT:
        return text
    ranges = [] if hash(text) in _clean_texts else _search(text)
    for secret in known:
        end = 0
        while (start := text.find(secret, end)) >= 0:
            end = start + len(secret)
            ranges.append((start, end))
    if not ranges:
        return text
    pieces, done = [], 0
    for start, end in sorted(ranges):
        if start >= done:
            pieces += [text[done:start], REDACTED]
        done = max(done, end)
    return "".join([*pieces, text[done:]])
