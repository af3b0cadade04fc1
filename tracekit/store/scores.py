"""Judgements of a trace. Setting a score replaces any of the same name."""

import sys
from typing import TYPE_CHECKING

from sqlalchemy import delete, insert

from tracekit.model.trace import Score
from tracekit.store.columns import label, safe_text
from tracekit.store.reading import find_trace
from tracekit.store.schema import scores

if TYPE_CHECKING:
    from tracekit.store.store import Store


def set_score(
    store: "Store", trace_id: str, name: str, value: float, comment: str | None = None
) -> None:
    """True and False are stored as 1 and 0."""
    if not isinstance(value, int | float) or not abs(value) <= sys.float_info.max:
        raise ValueError("A score's value must be a finite number.")
    if not isinstance(comment, str | None):
        raise ValueError("A score's comment must be text.")
    note = safe_text(comment) if comment else None
    _replace(store, trace_id, name, Score(name, float(value), note))


def remove_score(store: "Store", trace_id: str, name: str) -> None:
    _replace(store, trace_id, name, None)


def _replace(store: "Store", id_or_prefix: str, name: str, score: Score | None) -> None:
    if not isinstance(name, str) or not name.strip():
        raise ValueError("A score needs a name.")
    name = label(name)
    with store._reading() as connection:  # which waits for what this process has just recorded
        trace_id = find_trace(connection, id_or_prefix).id
    with store._database.writing([trace_id]) as connection:
        pk = find_trace(connection, trace_id).pk  # it may have been deleted since
        connection.execute(delete(scores).where(scores.c.trace_pk == pk, scores.c.name == name))
        if score:
            row = {"trace_pk": pk, "name": name, "value": score.value, "comment": score.comment}
            connection.execute(insert(scores), row)
