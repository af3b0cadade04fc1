"""A span as it was sent, whichever encoding carried it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

CLIENT_KIND = 3
ERROR_STATUS = 2


class Undecodable(ValueError):
    """The data is not an OTLP export of traces."""


class WireEvent(NamedTuple):
    name: str
    time_ns: int
    attributes: dict[str, Any]


@dataclass(slots=True, frozen=True)
class Origin:
    """What sent a group of spans."""

    resource: dict[str, Any]
    scope: str
    scope_version: str
    scope_attributes: dict[str, Any]


@dataclass(slots=True)
class WireSpan:
    """Nothing here has been checked. Ids are lower-case text, meant to be hexadecimal."""

    origin: Origin
    trace_id: str
    id: str
    parent_id: str
    name: str
    kind: int
    start_ns: int
    end_ns: int
    status: int
    status_message: str
    attributes: dict[str, Any]
    events: list[WireEvent]
    #: Each `{trace_id, span_id, attributes}`.
    links: list[dict[str, Any]]
    dropped_attributes: int
