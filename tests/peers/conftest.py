"""Instrumentors that others wrote, sending to a real receiver. `scripts/test-peers` runs these."""

import os
import threading
from importlib.util import find_spec

import pytest
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from werkzeug.serving import make_server

from tracekit.store import Store
from tracekit_dashboard import create_app

if not (os.environ.get("PEERS_REQUIRED") or find_spec("pydantic_ai")):
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture
def store(store_path):
    with Store(store_path) as store:
        yield store


@pytest.fixture
def tracer_provider(store, monkeypatch):
    # Imported here, since the main test run loads this file too.
    from opentelemetry.exporter.otlp.proto.http import Compression
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter

    monkeypatch.setenv("TRACELOOP_TELEMETRY", "false")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    server = make_server("127.0.0.1", 0, create_app(store), threaded=True)
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    endpoint = f"http://127.0.0.1:{server.port}/v1/traces"
    exporter = OTLPSpanExporter(endpoint, compression=Compression.Gzip, timeout=60)
    provider = TracerProvider(resource=Resource({"service.name": "shop"}))
    # Small batches, so that a trace arrives in pieces, children first.
    provider.add_span_processor(BatchSpanProcessor(exporter, max_export_batch_size=2))
    yield provider
    provider.shutdown()
    server.shutdown()
    thread.join()


@pytest.fixture
def received(tracer_provider, store):
    """Gives the traces that have arrived, oldest first."""

    def traces():
        assert tracer_provider.force_flush()
        return store.traces()[::-1]

    return traces
