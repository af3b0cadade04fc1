"""Removes credentials from plain data. Consumers run this, off the application's thread."""

from dataclasses import fields, replace
from typing import Any, TypeVar

from tracekit.model.credentials import (
    REDACTED,
    is_credential,
    is_credential_pair,
    known_credentials,
    suspicion_of,
)
from tracekit.model.secret_text import find_credentials
from tracekit.model.span import Span, copy_span

_Record = TypeVar("_Record")

_SHORTEST_SUSPECT_TEXT = 10
_SPAN_VALUES = ("name", "input", "output", "tags", "metadata", "project", "session", "user")
_MAX_CLEAN_TEXTS = 8192

#: Hashes, which keep no text alive. An agent's history comes back with every turn.
_clean_texts: set[int] = set()


def scrub_text(text: str) -> str:
    return _scrub_text(text, known_credentials())


def scrub(value: Any) -> Any:
    """JSON data without its credentials. What is clean is returned itself, not copied."""
    return _scrub(value, known_credentials())


def scrub_span(span: Span) -> Span:
    """A copy of the span without credentials. Prices nothing."""
    known = known_credentials()
    copy = copy_span(span)
    for name in _SPAN_VALUES:
        setattr(copy, name, _scrub(getattr(span, name), known))
    copy.model = span.model and _scrub_text(span.model, known)
    copy.error = span.error and _scrub_fields(span.error, known)
    copy.call = span.call and _scrub_fields(span.call, known)
    copy.events = [_scrub_fields(event, known) for event in copy.events]
    return copy


def _scrub_fields(record: _Record, known: tuple[str, ...]) -> _Record:
    source: Any = record
    values = {field.name: _scrub(getattr(source, field.name), known) for field in fields(source)}
    scrubbed: _Record = replace(source, **values)
    return scrubbed


def _scrub_text(text: str, known: tuple[str, ...]) -> str:
    if len(text) < _SHORTEST_SUSPECT_TEXT:
        return text
    ranges = []
    if (digest := hash(text)) not in _clean_texts and not (ranges := list(find_credentials(text))):
        if len(_clean_texts) >= _MAX_CLEAN_TEXTS:
            _clean_texts.clear()
        _clean_texts.add(digest)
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


def _scrub(value: Any, known: tuple[str, ...]) -> Any:
    if isinstance(value, str):
        return _scrub_text(value, known)
    if isinstance(value, dict):
        return _scrub_dict(value, known)
    if not isinstance(value, list | tuple):
        return value
    items = [_scrub(item, known) for item in value]
    if len(items) == 2 and is_credential_pair(*items):
        items[1] = REDACTED
    return value if all(new is old for new, old in zip(items, value, strict=True)) else items


def _scrub_dict(value: dict[Any, Any], known: tuple[str, ...]) -> dict[Any, Any]:
    result, changed = {}, False
    for key, item in value.items():
        name = key
        if isinstance(key, str) and (name := _scrub_text(key, known)) is not key:
            while name in result or name in value:
                name += "'"
        # `{"name": "Authorization", "value": ...}` is how HAR and Kubernetes spell a pair.
        label = value.get("name", value.get("key")) if key == "value" else key
        hidden = isinstance(label, str) and suspicion_of(label) and is_credential(label, item)
        result[name] = REDACTED if hidden else _scrub(item, known)
        changed = changed or name is not key or result[name] is not item
    return result if changed else value
