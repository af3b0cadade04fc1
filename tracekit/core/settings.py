"""Process-wide choices, each made by `configure()` or else by an environment variable."""

import os
from typing import Any

_TRUE, _FALSE = ("true", "1", "yes", "on"), ("false", "0", "no", "off")

chosen: dict[str, Any] = {}


def configure(*, propagate_threads: bool | None = None) -> None:
    """Change settings for the whole process. An argument left out stays as it is."""
    if propagate_threads is not None:
        chosen["TRACEKIT_PROPAGATE_THREADS"] = bool(propagate_threads)


def is_on(variable: str, default: bool = False) -> bool:
    if variable in chosen:
        return bool(chosen[variable])
    value = os.environ.get(variable, "").strip().lower()
    return value not in _FALSE if default else value in _TRUE
