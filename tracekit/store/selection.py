"""The traces that match a query, as conditions on a table of sums."""

from datetime import datetime

from sqlalchemy import ColumnElement, Connection, Table, literal_column, select

from tracekit.store.columns import to_microseconds
from tracekit.store.filters import condition_of
from tracekit.store.listing import matching_keys
from tracekit.store.query import parse
from tracekit.store.schema import traces


class Selection:
    """Words are searched for, and the clock read, once, however many sums are then made."""

    def __init__(self, connection: Connection, query: str) -> None:
        parsed = parse(query)
        starts: list[int] = []
        ends: list[int] = []
        self._conditions: list[ColumnElement[bool]] = []
        for term in parsed.filters:
            if isinstance(term.value, datetime):
                is_start = (term.name == "since") != term.negated
                (starts if is_start else ends).append(to_microseconds(term.value))
            else:
                self._conditions.append(condition_of(term))
        self.since, self.until = max(starts, default=None), min(ends, default=None)
        # Written out, since the number of parameters is limited.
        found = ", ".join(map(str, matching_keys(connection, parsed))) if parsed.words else None
        self._keys = None if found is None else found or "NULL"

    @property
    def is_only_a_range(self) -> bool:
        return self._keys is None and not self._conditions

    def on(self, table: Table) -> list[ColumnElement[bool]]:
        conditions: list[ColumnElement[bool]] = []
        if self.since is not None:
            conditions.append(table.c.start_us >= self.since)
        if self.until is not None:
            conditions.append(table.c.start_us < self.until)
        if self._keys is not None:
            conditions.append(table.c.trace_pk.in_([literal_column(self._keys)]))
        elif self._conditions:
            conditions.append(table.c.trace_pk.in_(select(traces.c.pk).where(*self._conditions)))
        return conditions
