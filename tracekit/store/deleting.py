"""Removes whole traces, with the texts and index entries that only they used."""

from collections.abc import Iterable

from sqlalchemy import Connection, delete

from tracekit.store import schema, sums, word_index
from tracekit.store.sql import chunks, fetch_in
from tracekit.store.store import Store
from tracekit.store.texts import decode_stored
from tracekit.store.words import words_of

_OWNED = (schema.spans, schema.trace_texts, schema.facets, schema.findings, schema.scores)


def delete_traces(store: Store, trace_ids: Iterable[str]) -> int:
    """Returns how many were there. Each hundred is a transaction, so that writers get a turn."""
    deleted = 0
    for ids in chunks(trace_ids, 100):
        with store._database.writing() as connection:
            pks = [pk for (pk,) in fetch_in(connection, "SELECT pk FROM traces WHERE id IN", ids)]
            statement = "SELECT text_pk FROM trace_texts WHERE trace_pk IN"
            used = {pk for (pk,) in fetch_in(connection, statement, pks)}
            for table in _OWNED:
                connection.execute(delete(table).where(table.c.trace_pk.in_(pks)))
            sums.remove(connection, pks)
            connection.execute(delete(schema.traces).where(schema.traces.c.pk.in_(pks)))
            _delete_unused_texts(connection, sorted(used))
        deleted += len(pks)
    return deleted


def _delete_unused_texts(connection: Connection, text_pks: list[int]) -> None:
    statement = (
        "SELECT pk, searchable, body FROM texts"
        " WHERE NOT EXISTS (SELECT 1 FROM trace_texts WHERE text_pk = pk) AND pk IN"
    )
    for chunk in chunks(text_pks):
        unused = list(fetch_in(connection, statement, chunk))
        indexed = [(row.pk, words_of(decode_stored(row.body))) for row in unused if row.searchable]
        word_index.remove(connection, indexed)
        keys = [row.pk for row in unused]
        connection.execute(delete(schema.texts).where(schema.texts.c.pk.in_(keys)))
