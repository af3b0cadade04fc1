"""Finds which traces hold a word: the index proposes texts, and reading them decides."""

import json
from collections.abc import Collection, Iterator
from typing import Any

from sqlalchemy import ARRAY, BigInteger, ColumnElement, Connection, any_, func, literal, select

from tracekit.store import word_index
from tracekit.store.columns import storable
from tracekit.store.schema import trace_texts, traces
from tracekit.store.sql import chunks, fetch_in
from tracekit.store.texts import decode_stored
from tracekit.store.words import fold, words_of

_WINDOW = 10_000
#: Reading this many texts costs about as much as another window of the index.
_WORTH_A_WINDOW = 200


class WordSearch:
    """One word, in one transaction.

    A rare word leads from its texts to their traces. A common one is looked for in the traces as
    they are listed, which fills a page long before all of its texts could be fetched.
    """

    def __init__(self, connection: Connection, word: str) -> None:
        self._connection = connection
        self._word = fold(storable(word))
        self._verdicts: dict[int, bool] = {}
        self._candidates: set[int] = set()
        #: The index has been consulted for the texts from this key up.
        self._floor = 2**62
        self._index_helps = True
        self._consult_index()

    def narrowing(self) -> list[ColumnElement[bool]]:
        """Conditions that every trace with the word meets."""
        if self._floor:
            return []
        proposed = self._is_candidate(trace_texts.c.text_pk)
        return [traces.c.pk.in_(select(trace_texts.c.trace_pk).where(proposed))]

    def holders(self, trace_pks: Collection[int]) -> set[int]:
        """Those of these traces that hold the word."""
        users: dict[int, list[int]] = {}
        for text_pk, trace_pk in self._links(trace_pks):
            users.setdefault(text_pk, []).append(trace_pk)
        if self._index_helps and sum(pk < self._floor for pk in users) > _WORTH_A_WINDOW:
            self._consult_index()
        possible = [pk for pk in users if pk < self._floor or pk in self._candidates]
        found: set[int] = set()
        for chunk in chunks(possible, 100):
            undecided = [pk for pk in chunk if not found.issuperset(users[pk])]
            self._read([pk for pk in undecided if pk not in self._verdicts])
            found.update(trace for pk in undecided if self._verdicts[pk] for trace in users[pk])
        return found

    def _links(self, trace_pks: Collection[int]) -> Iterator[Any]:
        """Pairs of a text that may hold the word, and one of these traces that uses it."""
        statement = select(trace_texts.c.text_pk, trace_texts.c.trace_pk)
        if not self._floor:  # the sum keeps the planner from trying each text with each trace
            statement = statement.where(self._is_candidate(trace_texts.c.text_pk + 0))
        for chunk in chunks(trace_pks):
            yield from self._connection.execute(statement.where(trace_texts.c.trace_pk.in_(chunk)))

    def _is_candidate(self, text_pk: ColumnElement[int]) -> ColumnElement[bool]:
        # The keys go as one parameter: binding thousands takes longer than the query.
        keys = sorted(self._candidates)
        if self._connection.dialect.name == "sqlite":
            listed = func.json_each(json.dumps(keys)).table_valued("value")
            return text_pk.in_(select(listed.c.value))
        return text_pk == any_(literal(keys, ARRAY(BigInteger)))

    def _consult_index(self) -> None:
        keys = word_index.candidates(self._connection, self._word, self._floor, _WINDOW)
        if keys is None:
            self._index_helps = False
        else:
            self._candidates.update(keys)
            self._floor = keys[-1] if len(keys) == _WINDOW else 0

    def _read(self, text_pks: list[int]) -> None:
        statement = "SELECT pk, searchable, body FROM texts WHERE pk IN"
        for pk, searchable, body in fetch_in(self._connection, statement, text_pks):
            self._verdicts[pk] = searchable and self._word in words_of(decode_stored(body))
