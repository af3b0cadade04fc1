"""Recognises a store, and brings its schema up to date."""

from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, inspect

from tracekit.store.errors import StoreUnavailable
from tracekit.store.schema import REVISION, VERSION_TABLE, metadata

if TYPE_CHECKING:
    from tracekit.store.database import Database

_MIGRATIONS = Path(__file__).parent / "migrations"


def ensure_schema(database: "Database") -> None:
    """Nothing is written before the database is known to be empty or ours."""
    with database.reading() as connection:
        revision = _revision(connection, database.name)
    if revision == REVISION:
        return

    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    with database.migrating() as connection:
        # Another process may have got here first.
        if _revision(connection, database.name) != REVISION:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


def _revision(connection: Connection, name: str) -> str | None:
    tables = set(inspect(connection).get_table_names())
    if VERSION_TABLE not in tables:
        # A server's database may be shared with other programs; a file may not.
        if tables if connection.dialect.name == "sqlite" else tables & metadata.tables.keys():
            raise StoreUnavailable(
                f"{name} is another program's database, and was left untouched."
                " Choose another store."
            )
        return None
    revision = str(connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar())
    if revision != REVISION and not any(
        script.name.startswith(f"{revision}_") for script in (_MIGRATIONS / "versions").iterdir()
    ):
        raise StoreUnavailable(
            f"{name} was written by a newer tracekit (schema {revision}), and was left untouched."
            " Upgrade tracekit to open it."
        )
    return revision
