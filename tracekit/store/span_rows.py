"""A span as a narrow row and two texts, and back."""

import math
from dataclasses import MISSING, dataclass, fields
from decimal import Decimal
from functools import cache
from operator import attrgetter
from typing import Any

from tracekit.model.span import Event, Kind, ModelCall, Price, Span, SpanError, Status, Usage
from tracekit.model.totals import is_unsent
from tracekit.store.columns import clamp, label, split_dollars, to_microseconds, to_time
from tracekit.store.packing import Packer, Text


@dataclass(slots=True)
class SpanRow:
    """The columns of `schema.spans`, less the trace's key."""

    id: str
    parent_id: str | None
    name: str
    kind: Kind
    status: Status
    start_us: int
    end_us: int | None
    project: str | None
    session_id: str | None
    user_id: str | None
    model: str | None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost_nano: int | None = None
    cost_atto: int | None = None
    saved_nano: int | None = None
    estimated: bool = False
    uncertain: bool = False
    unsent: bool = False
    wrapper: bool = False
    usage_below: int = 0
    counted: bool = False
    details: bytes = b""
    payload: bytes = b""

    def supersedes(self, other: "SpanRow") -> bool:
        """An end replaces a start, a later end an earlier one, and a price the lack of one."""
        return self._progress() > other._progress()

    def _progress(self) -> tuple[float, ...]:
        if self.status == "running":
            return ()
        end = -math.inf if self.end_us is None else self.end_us
        return end, self.cost_nano is not None, not self.uncertain


_COLUMNS = [field.name for field in fields(SpanRow)]
_TOKENS = _COLUMNS[_COLUMNS.index("input_tokens") : _COLUMNS.index("cost_nano")]
SELECT_ROWS = f"SELECT {', '.join(_COLUMNS)} FROM spans"
column_values = attrgetter(*_COLUMNS)


def row_of(span: Span) -> SpanRow:
    row = SpanRow(
        span.id,
        span.parent_id,
        label(span.name),
        span.kind,
        span.status,
        to_microseconds(span.start),
        None if span.end is None else to_microseconds(span.end),
        span.project and label(span.project),
        span.session and label(span.session),
        span.user and label(span.user),
        span.model and label(span.model),
        uncertain=bool(span.price and span.price.uncertain),
        unsent=is_unsent(span),
        wrapper=bool(span.call and span.call.wrapper),
    )
    if usage := span.usage:
        row.estimated = bool(usage.estimated)
        for name in _TOKENS:
            setattr(row, name, clamp(getattr(usage, name)))
    if span.cost is not None and math.isfinite(span.cost):
        row.cost_nano, row.cost_atto = split_dollars(Decimal(repr(span.cost)))
    if span.price and math.isfinite(saved := span.price.cache_savings * 10**9):
        row.saved_nano = clamp(round(saved))
    return row


def pack_details(span: Span, row: SpanRow, tags: Text, metadata: Text, packer: Packer) -> Text:
    """What an outline needs, beside the row."""
    error, call = span.error, span.call
    details = {
        "name": span.name if span.name != row.name else None,
        "tags": tags if span.tags else None,
        "metadata": metadata if span.metadata else None,
        "error": error and [error.type, error.message],
        "tool_call_id": span.tool_call_id,
        "call": call and _set_fields(call, without="tools"),
        "cost": None if row.cost_nano is None else span.cost,
        "price": span.price and _set_fields(span.price),
        "usage": (span.usage and span.usage.details) or None,
        "event_times": [to_microseconds(event.time) for event in span.events] or None,
    }
    return packer.pack({key: value for key, value in details.items() if value is not None})


def pack_payload(span: Span, packer: Packer) -> Text:
    """What is searched. It is a list, since the keys of a dict would be searched too."""
    error, call = span.error, span.call
    return packer.pack_fields(
        span.name,
        span.input,
        span.output,
        packer.recurring(call.tools) if call and call.tools else [],
        [[event.name, event.data] for event in span.events],
        error and [error.type, error.message, error.stack],
    )


def span_of(trace_id: str, row: SpanRow, details: dict[str, Any], payload: Any = None) -> Span:
    """Without its payload, a span lacks input, output, events, tools offered and error stack."""
    span = Span(
        id=row.id,
        trace_id=trace_id,
        parent_id=row.parent_id,
        name=details.get("name", row.name),
        kind=row.kind,
        status=row.status,
        start=to_time(row.start_us),
        end=None if row.end_us is None else to_time(row.end_us),
        tags=list(details.get("tags", ())),
        metadata=dict(details.get("metadata", ())),
        error=SpanError(*details["error"]) if "error" in details else None,
        project=row.project,
        session=row.session_id,
        user=row.user_id,
        tool_call_id=details.get("tool_call_id"),
        model=row.model,
        call=ModelCall(**details["call"]) if "call" in details else None,
        cost=details.get("cost"),
        price=Price(**details["price"]) if "price" in details else None,
    )
    if row.input_tokens is not None:
        tokens = {name: getattr(row, name) for name in _TOKENS}
        span.usage = Usage(
            **tokens, estimated=bool(row.estimated), details=details.get("usage", {})
        )
    if payload is not None:
        _, span.input, span.output, tools, events, error = payload
        times = map(to_time, details.get("event_times", ()))
        span.events = [Event(n, time, data) for (n, data), time in zip(events, times, strict=True)]
        span.error = error and SpanError(*error)
        if span.call:
            span.call.tools = tools
    return span


def _set_fields(record: Any, without: str = "") -> dict[str, Any]:
    return {
        name: value
        for name, default in _defaults(type(record))  # type: ignore[arg-type]
        if name != without and (value := getattr(record, name)) != default
    }


@cache
def _defaults(kind: type) -> list[tuple[str, Any]]:
    return [
        (f.name, f.default if f.default_factory is MISSING else f.default_factory())
        for f in fields(kind)
    ]
