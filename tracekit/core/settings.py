"""Process-wide choices, each made by `configure()` or else by an environment variable."""

import os
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from tracekit.privacy import choices, policy
from tracekit.privacy.choices import Redact

_TRUE, _FALSE = ("true", "1", "yes", "on"), ("false", "0", "no", "off")

chosen: dict[str, Any] = {}


def configure(
    *,
    redact: Redact | Iterable[Redact] | None = None,
    record_content: bool | None = None,
    sample_rate: float | None = None,
    retention: str | timedelta | None = None,
    propagate_threads: bool | None = None,
) -> None:
    """Change settings for the whole process. An argument left out stays as it is.

    `redact` is a function from text to text, one of "keys", "emails" and "cards", or a list of
    these. `record_content=False` stores and exports no content at all. `sample_rate` is the share
    of traces to keep. `retention`, such as "30d", is the age at which traces are deleted.
    """
    choices.choose(
        redact=redact, record_content=record_content, sample_rate=sample_rate, retention=retention
    )
    policy.reload()
    if propagate_threads is not None:
        chosen["TRACEKIT_PROPAGATE_THREADS"] = bool(propagate_threads)


def is_on(variable: str, default: bool = False) -> bool:
    if variable in chosen:
        return bool(chosen[variable])
    value = os.environ.get(variable, "").strip().lower()
    return value not in _FALSE if default else value in _TRUE
