"""A query's filters as conditions on the trace table."""

import operator
import re
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal

from sqlalchemy import ColumnElement, and_, func, or_, select, true, tuple_

from tracekit.store.columns import clamp, label, split_dollars, to_microseconds
from tracekit.store.query import Filter
from tracekit.store.schema import facets, findings, model_sums, tool_sums, trace_sums, traces

_OPERATORS: dict[str, Callable[..., ColumnElement[bool]]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_COLUMNS: dict[str, ColumnElement[str]] = {
    "status": traces.c.status,
    "name": traces.c.name,
    "project": traces.c.project,
    "session": traces.c.session_id,
    "user": traces.c.user_id,
}
_COUNTS = {
    "unpriced": traces.c.unpriced_calls,
    "estimated": traces.c.estimated_calls,
    "uncertain": traces.c.uncertain_calls,
}
_DATED = r"[-@](\d{4}-\d{2}-\d{2}|\d{8}|\d{4})$"


def condition_of(term: Filter) -> ColumnElement[bool]:
    condition = _positive(term)
    # Not `NOT`, which would also drop the traces that have no such value.
    return condition.is_not(true()) if term.negated else condition


def _positive(term: Filter) -> ColumnElement[bool]:
    name, value = term.name, term.value
    if isinstance(value, datetime):
        return _OPERATORS[">=" if name == "since" else "<"](
            traces.c.start_us, to_microseconds(value)
        )
    if isinstance(value, Decimal):
        compare = _OPERATORS[term.operator]
        if name == "cost":
            return compare(tuple_(traces.c.cost_nano, traces.c.cost_atto), split_dollars(value))
        return compare(traces.c.end_us - traces.c.start_us, clamp(int(value * 10**6)))
    value = label(value)
    if name in _COLUMNS:
        return _COLUMNS[name] == value
    if name == "billed":
        return traces.c.pk.in_(select(model_sums.c.trace_pk).where(model_sums.c.model == value))
    if name == "failed":
        named = or_(tool_sums.c.tool == value, func.lower(tool_sums.c.tool) == value.lower())
        return traces.c.pk.in_(select(tool_sums.c.trace_pk).where(named, tool_sums.c.errors > 0))
    if (name, value) == ("has", "cache"):
        used = or_(trace_sums.c.cache_read_tokens > 0, trace_sums.c.cache_write_tokens > 0)
        return traces.c.pk.in_(select(trace_sums.c.trace_pk).where(used))
    if name == "has":
        return _COUNTS[value] > 0
    if name == "finding":
        return traces.c.pk.in_(select(findings.c.trace_pk).where(findings.c.kind == value))
    having = select(facets.c.trace_pk).where(facets.c.name == label(name))
    if name == "model":
        return traces.c.pk.in_(having.where(_is_model(value.lower())))
    return traces.c.pk.in_(
        having.where(facets.c.value == (value.lower() if name == "tool" else value))
    )


def _is_model(name: str) -> ColumnElement[bool]:
    """The model itself or a dated release of it: `gpt-4o-2024-08-06`, but not `gpt-4o-mini`."""
    value = facets.c.value
    if name.endswith("*"):
        return value.startswith(name[:-1], autoescape=True)
    dated = value.regexp_match(f"^{re.escape(name)}{_DATED}")
    return or_(value == name, and_(value.startswith(name, autoescape=True), dated))
