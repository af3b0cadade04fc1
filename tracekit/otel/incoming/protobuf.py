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
    return {pair.key: _value(pair.value) for pair in pairs}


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
