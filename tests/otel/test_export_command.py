"""`tracekit export --otlp`"""

from datetime import UTC, datetime

import pytest
from click.testing import CliRunner
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

import tracekit
from tests.otel.collector import Collector
from tracekit.cli.export import command

NOW = datetime(2025, 1, 1, tzinfo=UTC)
ONE_REJECTED = ExportTraceServiceResponse(
    partial_success={"rejected_spans": 1, "error_message": "too old"}
).SerializeToString()


def store_spans(count):
    with tracekit.Store() as store:
        store.add(
            tracekit.Span(
                id=f"{n + 1:016x}",
                trace_id=f"{n // 4 + 1:032x}",
                name="step",
                status="ok",
                start=NOW,
                end=NOW,
                input="private words",
            )
            for n in range(count)
        )


def export(*arguments):
    return CliRunner().invoke(command, arguments)


def test_every_span_arrives_though_the_server_is_busy():
    store_spans(2400)  # more than the SDK's batching processor holds
    with Collector(b"", 503) as collector:
        result = export("--otlp", collector.url, "--header", "Authorization: Bearer a=b")
    assert result.exit_code == 0
    assert "Sent 600 traces" in result.stderr
    assert len({span.id for span in collector.spans}) == len(collector.spans) == 2400
    assert collector.headers[0]["Authorization"] == "Bearer a=b"
    assert b"private words" not in collector.received


@pytest.mark.parametrize(
    ("reply", "message"), [(401, "answered 401"), (ONE_REJECTED, "1 of 4 spans did not arrive")]
)
def test_a_refusal_fails_the_command(reply, message):
    store_spans(4)
    with Collector(reply) as collector:
        result = export("--otlp", collector.url)
    assert result.exit_code == 1
    assert message in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--otlp", "127.0.0.1:4318"], "expected an address"),
        (["--header", "token"], "expected NAME=VALUE"),
        (["--content"], "need --otlp"),
    ],
)
def test_wrong_options_are_named(arguments, message):
    result = export(*arguments)
    assert result.exit_code == 2
    assert message in result.stderr
