"""The traces that match a query, as rows of the tables of sums."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Subquery,
    Table,
    case,
    literal_column,
    or_,
    select,
    union_all,
)

from tracekit.store.columns import label, to_microseconds
from tracekit.store.filters import condition_of
from tracekit.store.listing import matching_keys
from tracekit.store.query import parse
from tracekit.store.rollups import ROLLUPS
from tracekit.store.schema import STATUS_SUMS, trace_sums, traces

_ONE: ColumnElement[int] = literal_column("1")
#: The figures of a rollup that a trace's own row only implies.
_IMPLIED: dict[str, ColumnElement[Any]] = {
    "traces": _ONE.label("traces"),
    **{s: case((trace_sums.c.status == s, _ONE), else_=0).label(s) for s in STATUS_SUMS},
}


class Selection:
    """Words are searched for, and the clock read, once, however many sums are then made."""

    def __init__(self, connection: Connection, query: str) -> None:
        parsed = parse(query)
        starts: list[int] = []
        ends: list[int] = []
        self._projects: list[tuple[str, bool]] = []
        self._conditions: list[ColumnElement[bool]] = []
        for term in parsed.filters:
            if isinstance(term.value, datetime):
                is_start = (term.name == "since") != term.negated
                (starts if is_start else ends).append(to_microseconds(term.value))
            elif term.name == "project":
                self._projects.append((label(str(term.value)), term.negated))
            else:
                self._conditions.append(condition_of(connection, term, paging=False))
        self.since, self.until = max(starts, default=None), min(ends, default=None)
        # Written out, since the number of parameters is limited.
        found = ", ".join(map(str, matching_keys(connection, parsed))) if parsed.words else None
        self._keys = None if found is None else found or "NULL"

    @property
    def has_rollups(self) -> bool:
        """Whether the query asks only for times and projects."""
        return self._keys is None and not self._conditions

    def on(self, table: Table) -> list[ColumnElement[bool]]:
        conditions = [*self._in_range(table), *self.in_projects(table)]
        if self._keys is not None:
            conditions.append(table.c.trace_pk.in_([literal_column(self._keys)]))
        elif self._conditions:
            matching = select(traces.c.pk).where(*self._conditions, *self._in_range(traces))
            conditions.append(table.c.trace_pk.in_(matching))
        return conditions

    def in_projects(self, table: Table) -> list[ColumnElement[bool]]:
        project = table.c.project
        return [project != name if negated else project == name for name, negated in self._projects]

    def rows(self, table: Table, cuts: Iterable[int] = ()) -> Subquery:
        """Rows with the columns of this table's rollup, which add up to the traces' sums.

        No row covers traces from both sides of a time in `cuts`.
        """
        rollup, length = ROLLUPS[table]
        names = [column.name for column in rollup.c if column.name != "slot"]
        by_trace = select(*(_IMPLIED[n] if n in _IMPLIED else table.c[n] for n in names))
        if not self.has_rollups:
            return by_trace.where(*self.on(table)).subquery()
        whole = select(*(rollup.c[name] for name in names)).where(*self.on(rollup))
        times = [time for time in (self.since, self.until, *cuts) if time is not None]
        if not (split := sorted({time - time % length for time in times if time % length})):
            return whole.subquery()
        ranges = (self.clip(start, start + length) for start in split)
        within = or_(*(trace_sums.c.start_us.between(low, high - 1) for low, high in ranges))
        if table is not trace_sums:  # the only one whose rows lie in order of time
            within = table.c.trace_pk.in_(select(trace_sums.c.trace_pk).where(within))
        parts = by_trace.where(within, *self.in_projects(table))
        return union_all(whole.where(rollup.c.start_us.not_in(split)), parts).subquery()

    def clip(self, low: int, high: int) -> tuple[int, int]:
        """The part of a range that the query includes."""
        return (
            low if self.since is None else max(low, self.since),
            high if self.until is None else min(high, self.until),
        )

    def _in_range(self, table: Table) -> list[ColumnElement[bool]]:
        after = [] if self.since is None else [table.c.start_us >= self.since]
        return after if self.until is None else [*after, table.c.start_us < self.until]
