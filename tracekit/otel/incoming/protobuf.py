"""OTLP's binary encoding."""

from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from tracekit.otel.incoming.wire import Origin, Undecodable, WireEvent, WireSpan

_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
#: Of `resource_spans`, `scope_spans` and `spans`.
_TAGS_DOWN_TO_SPANS = (1 << 3 | _DELIMITED, 2 << 3 | _DELIMITED, 2 << 3 | _DELIMITED)


def decode(body: bytes) -> Iterator[WireSpan]:
    try:
        request = ExportTraceServiceRequest.FromString(body)
    except DecodeError as error:
        raise Undecodable(f"not a protobuf export of traces ({error})") from None
    for group in request.resource_spans:
        resource = _attributes(group.resource.attributes)
        for scoped in group.scope_spans:
            scope = scoped.scope
            origin = Origin(resource, scope.name, scope.version, _attributes(scope.attributes))
            for span in scoped.spans:
                yield _span(span, origin)


def has_more_spans(body: bytes, limit: int) -> bool:
    """Counts without parsing, which takes a hundred times the size of an empty span."""
    # Each span may have a resource and a scope to itself, with their schema URLs.
    fields_left = 8 * limit
    spans = 0

    def scan(at: int, end: int, tags: tuple[int, ...]) -> None:
        nonlocal fields_left, spans
        while at < end and spans <= limit and fields_left >= 0:
            fields_left -= 1
            tag, at = _varint(body, at)
            if tag & 7 not in (_VARINT, _DELIMITED):
                at += _FIXED_SIZES.get(tag & 7, 0)
                continue
            size, at = _varint(body, at)
            if tag & 7 == _VARINT:
                continue
            if tag == tags[0] and tags[1:]:
                scan(at, min(at + size, end), tags[1:])
            elif tag == tags[0]:
                spans += 1
            at += size

    scan(0, len(body), _TAGS_DOWN_TO_SPANS)
    return spans > limit or fields_left < 0


def _varint(body: bytes, at: int) -> tuple[int, int]:
    """A number and where it ends. Refusing a malformed one is left to the parser."""
    value = 0
    for index, byte in enumerate(body[at : at + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    return 0, len(body)


def encode_success(rejected: int, message: str) -> bytes:
    response = ExportTraceServiceResponse()
    if message:
        response.partial_success.rejected_spans = rejected
        response.partial_success.error_message = message
    return bytes(response.SerializeToString())


def encode_failure(code: int, message: str) -> bytes:
    return bytes(Status(code=code, message=message).SerializeToString())


def _span(span: Any, origin: Origin) -> WireSpan:
    status = span.status
    return WireSpan(
        origin=origin,
        trace_id=span.trace_id.hex(),
        id=span.span_id.hex(),
        parent_id=span.parent_span_id.hex(),
        name=span.name,
        kind=span.kind,
        start_ns=span.start_time_unix_nano,
        end_ns=span.end_time_unix_nano,
        status=status.code,
        status_message=status.message,
        attributes=_attributes(span.attributes),
        events=[
            WireEvent(event.name, event.time_unix_nano, _attributes(event.attributes))
            for event in span.events
        ],
        links=[
            {
                "trace_id": link.trace_id.hex(),
                "span_id": link.span_id.hex(),
                "attributes": _attributes(link.attributes),
            }
            for link in span.links
        ],
        dropped_attributes=span.dropped_attributes_count,
    )


def _attributes(pairs: Any) -> dict[str, Any]:
    # Nearly all are strings, and asking for the type takes longer than reading one.
    return {pair.key: pair.value.string_value or _value(pair.value) for pair in pairs}


def _value(value: Any) -> Any:
    """The parser has already refused what is nested too deep for this recursion."""
    match field := value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
    return getattr(value, field)
