"""Sums the model calls of the traces that match a query, by group."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, and_, case, func, null, or_, select

from tracekit.model.totals import Totals, counted_calls
from tracekit.model.totals_table import dearest_first
from tracekit.store.columns import join_dollars, label, to_time
from tracekit.store.errors import QueryError
from tracekit.store.facets import facets_of
from tracekit.store.filters import condition_of
from tracekit.store.listing import matching_keys
from tracekit.store.query import parse
from tracekit.store.reading import spans_of
from tracekit.store.schema import facets, spans, traces
from tracekit.store.span_rows import row_of
from tracekit.store.sql import chunks
from tracekit.store.store import Store

_DAY = 86_400 * 10**6
_KEYS: dict[str, ColumnElement[Any]] = {
    "model": spans.c.model,
    "day": (traces.c.start_us // _DAY).label("day"),
    "project": traces.c.project,
    "user": traces.c.user_id,
    "session": traces.c.session_id,
}
GROUPINGS = (*_KEYS, "tag", "meta.KEY")

Groups = defaultdict[Any, Totals]


class Spending(NamedTuple):
    #: Days in order, otherwise dearest first. None holds the calls that belong to no group.
    groups: dict[str | None, Totals]
    #: Each call once, even where it has several tags.
    total: Totals


def spending(store: Store, by: str, query: str = "") -> Spending:
    if by not in (*_KEYS, "tag") and not (by.startswith("meta.") and by != "meta."):
        raise QueryError(f"Cannot group by {by!r}. Use one of {', '.join(GROUPINGS)}.")
    groups: Groups = defaultdict(Totals)
    total: Groups = defaultdict(Totals)
    with store._reading() as connection:
        for chosen in trace_conditions(connection, query):
            if by in _KEYS:
                _add(groups, connection, _sums(_KEYS[by], chosen))
            elif by == "tag":
                tagged = and_(facets.c.trace_pk == traces.c.pk, facets.c.name == "tag")
                _add(groups, connection, _sums(facets.c.value, chosen).outerjoin(facets, tagged))
                _add(total, connection, _sums(None, chosen))
            else:
                _add_by_metadata(groups, connection, label(by), chosen)
    ordered = dearest_first(groups)
    if by == "day":
        ordered = {to_time(day * _DAY).date().isoformat(): groups[day] for day in sorted(groups)}
    return Spending(ordered, sum((total or groups).values(), Totals()))


def trace_conditions(connection: Connection, query: str) -> Iterator[list[ColumnElement[bool]]]:
    """Sets of conditions on the trace table that between them select each match once."""
    parsed = parse(query)
    if not parsed.words:
        yield [condition_of(term) for term in parsed.filters]
        return
    for keys in chunks(matching_keys(connection, parsed)):
        yield [traces.c.pk.in_(keys)]


def is_unpriced_row() -> ColumnElement[bool]:
    """`totals.is_unpriced` in SQL."""
    answered = and_(spans.c.status == "ok", ~spans.c.wrapper)
    return and_(spans.c.cost_nano.is_(None), or_(spans.c.input_tokens.is_not(None), answered))


def _sums(key: ColumnElement[Any] | None, chosen: list[ColumnElement[bool]]) -> Select[Any]:
    def count(condition: ColumnElement[bool]) -> ColumnElement[int]:
        return func.count(case((condition, 1)))

    summed = (
        *(spans.c.input_tokens, spans.c.output_tokens),
        *(spans.c.cache_read_tokens, spans.c.cache_write_tokens, spans.c.reasoning_tokens),
        *(spans.c.cost_nano, spans.c.cost_atto),
    )
    statement = (
        select(
            null() if key is None else key,
            func.count(),
            count(spans.c.status == "ok"),
            *(func.coalesce(func.sum(column), 0) for column in summed),
            *map(count, (is_unpriced_row(), spans.c.estimated, spans.c.uncertain)),
        )
        .select_from(traces.join(spans, spans.c.trace_pk == traces.c.pk))
        .where(spans.c.counted, ~spans.c.unsent, *chosen)
    )
    return statement if key is None else statement.group_by(key)


def _add(groups: Groups, connection: Connection, sums: Select[Any]) -> None:
    for row in connection.execute(sums):
        *counts, nano, atto, unpriced, estimated, uncertain = map(int, tuple(row)[1:])
        fields: list[Any] = [*counts, join_dollars(nano, atto), unpriced, estimated, uncertain]
        if counts[0]:
            groups[row[0]] += Totals(*fields)


def _add_by_metadata(
    groups: Groups, connection: Connection, name: str, chosen: list[ColumnElement[bool]]
) -> None:
    """A trace with one value for the key goes there whole. With several, each call is placed."""
    named = and_(facets.c.trace_pk == traces.c.pk, facets.c.name == name)
    mixed = select(func.count()).where(named).correlate(traces).scalar_subquery() > 1
    _add(groups, connection, _sums(facets.c.value, [*chosen, ~mixed]).outerjoin(facets, named))
    for trace in connection.execute(select(traces.c.pk, traces.c.id).where(mixed, *chosen)).all():
        outline = spans_of(connection, trace, payloads=False)
        by_id = {span.id: span for span in outline}
        for call in counted_calls(outline):
            value, span, unvisited = None, by_id.get(call.id), len(outline)
            while span and value is None and (unvisited := unvisited - 1) >= 0:
                value = dict(facets_of(row_of(span), {"metadata": span.metadata})).get(name)
                span = by_id.get(span.parent_id or "")
            groups[value].add_call(call)
