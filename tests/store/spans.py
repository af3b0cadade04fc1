"""Spans for the store's tests."""

from datetime import UTC, datetime, timedelta

from tracekit.model.span import Span

START = datetime(2025, 3, 1, 12, tzinfo=UTC)


def at(seconds):
    return START + timedelta(seconds=seconds)


def trace_id(number):
    return f"{number:032x}"


def span(number=1, trace=1, parent=None, start=0, end=1, **fields):
    """An ended span or, with `end=None`, a running one."""
    return Span(
        id=f"{number:016x}",
        trace_id=trace_id(trace) if isinstance(trace, int) else trace,
        parent_id=None if parent is None else f"{parent:016x}",
        start=at(start),
        end=None if end is None else at(end),
        **{"name": "step", "status": "running" if end is None else "ok", **fields},
    )
