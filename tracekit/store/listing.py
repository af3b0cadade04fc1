"""Lists the traces that match a query, newest first."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlalchemy import Connection, select, tuple_

from tracekit.model.trace import Trace
from tracekit.store.errors import QueryError
from tracekit.store.filters import condition_of
from tracekit.store.query import Query, parse
from tracekit.store.reading import defer_spans, traces_of
from tracekit.store.schema import traces
from tracekit.store.search import WordSearch
from tracekit.store.sql import fetch_in

if TYPE_CHECKING:
    from tracekit.store.store import Store

_CURSOR = re.compile(r"(-?\d{1,18})_(\w+)", re.ASCII)
_LARGEST_STEP = 2000

Position = tuple[int, str]


class Page(NamedTuple):
    traces: list[Trace]
    #: None on the last page.
    next_cursor: str | None


def page(store: "Store", query: str = "", *, cursor: str | None = None, limit: int = 50) -> Page:
    """Traces that arrive between two pages neither repeat nor hide others."""
    if limit < 1:
        raise ValueError(f"limit must be at least 1, not {limit}")
    parsed, after = parse(query), _position(cursor) if cursor else None
    with store._reading() as connection:
        step = min(limit + 1, _LARGEST_STEP)
        keys = list(islice(_matches(connection, parsed, after, step), limit + 1))
        statement = "SELECT * FROM traces WHERE pk IN"
        rows = {row.pk: row for row in fetch_in(connection, statement, keys[:limit])}
        found = traces_of(connection, [rows[pk] for pk in keys[:limit]])
    for trace in found:
        defer_spans(store, trace)
    if len(keys) <= limit:
        return Page(found, None)
    last = rows[keys[limit - 1]]
    return Page(found, f"{last.start_us}_{last.id}")


def each_trace(store: "Store", query: str = "") -> Iterator[Trace]:
    """Every match, holding a page at a time and no transaction in between."""
    cursor = None
    while True:
        found, cursor = page(store, query, cursor=cursor, limit=500)
        found.reverse()
        while found:
            yield found.pop()  # so that its spans can be freed once they are read
        if cursor is None:
            return


def matching_keys(connection: Connection, query: Query) -> Iterator[int]:
    return _matches(connection, query, None, _LARGEST_STEP)


def _position(cursor: str) -> Position:
    if match := _CURSOR.fullmatch(cursor):
        return int(match[1]), match[2]
    raise QueryError(f"{cursor!r} is not a page's cursor. Start again from the first page.")


def _matches(
    connection: Connection, query: Query, after: Position | None, step: int
) -> Iterator[int]:
    searches = [(WordSearch(connection, word.text), word.negated) for word in query.words]
    narrowing = [c for search, negated in searches if not negated for c in search.narrowing()]
    newest_first = (
        select(traces.c.pk, traces.c.start_us, traces.c.id)
        .where(*map(condition_of, query.filters), *narrowing[:3])  # parameters are limited
        .order_by(traces.c.start_us.desc(), traces.c.id.desc())
    )
    while True:
        statement = newest_first.limit(step)
        if after:
            statement = statement.where(tuple_(traces.c.start_us, traces.c.id) < after)
        rows: Any = connection.execute(statement).all()
        keys = [row.pk for row in rows]
        for search, negated in searches:
            holders = search.holders(keys)
            keys = [pk for pk in keys if (pk in holders) != negated]
        yield from keys
        if len(rows) < step:
            return
        after, step = (rows[-1].start_us, rows[-1].id), min(step * 2, _LARGEST_STEP)
