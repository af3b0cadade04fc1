"""What a measured process is given, and what it leaves behind."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

_SETTINGS = ("LANGCHAIN_", "LANGFUSE_", "LANGSMITH_", "MLFLOW_", "OTEL_", "PHOENIX_", "TRACEKIT_")


def plain_environment() -> dict[str, str]:
    """Without the user's tracing settings and proxies, and with bytecode cached."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(_SETTINGS)
        and not name.upper().endswith("_PROXY")
        and name != "PYTHONDONTWRITEBYTECODE"
    } | {"DO_NOT_TRACK": "true", "NO_PROXY": "127.0.0.1"}


def count_rows(database: Path, table: str) -> int:
    with closing(sqlite3.connect(database, timeout=60)) as connection:
        return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
