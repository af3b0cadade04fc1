"""Statements on many rows. They skip SQLAlchemy's work on each row, which outweighs SQLite's."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from sqlalchemy import Connection, Table

T = TypeVar("T")

_MOST_PARAMETERS = 500


def chunks(items: Iterable[T], size: int = _MOST_PARAMETERS) -> Iterator[list[T]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size)):
        yield chunk


def in_dialect(connection: Connection, statement: str) -> str:
    """A statement written with `?` for its parameters, as this driver wants it."""
    return statement if connection.dialect.name == "sqlite" else statement.replace("?", "%s")


def fetch(connection: Connection, statement: str, *values: Any) -> Sequence[Any]:
    return connection.exec_driver_sql(in_dialect(connection, statement), values).all()


def fetch_in(
    connection: Connection, statement: str, keys: Iterable[Any], *values: Any
) -> Iterator[Any]:
    """The rows of a statement that ends in `IN`, for any number of keys."""
    for chunk in chunks(keys):
        marks = ", ".join("?" * len(chunk))
        yield from fetch(connection, f"{statement} ({marks})", *values, *chunk)


def execute_many(connection: Connection, statement: str, rows: Sequence[tuple[Any, ...]]) -> None:
    if rows:
        connection.exec_driver_sql(in_dialect(connection, statement), rows)


def insert_missing(connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
    """Each row holds the table's columns in order, less `pk`."""
    execute_many(connection, f"{_insert(table)} ON CONFLICT DO NOTHING", rows)


def upsert(connection: Connection, table: Table, key: str, rows: Sequence[tuple[Any, ...]]) -> None:
    changes = ", ".join(f"{n} = excluded.{n}" for n in _names(table) if n not in key.split(", "))
    execute_many(connection, f"{_insert(table)} ON CONFLICT ({key}) DO UPDATE SET {changes}", rows)


def _names(table: Table) -> list[str]:
    return [column.name for column in table.columns if column.name != "pk"]


@cache
def _insert(table: Table) -> str:
    names = _names(table)
    return f"INSERT INTO {table.name} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
