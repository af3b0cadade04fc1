"""Each tracer as its own manual sets it up: content captured, default batching.

A tracer is imported only when it is set up, in a process that was given `environment`.
"""

import json
import os
import queue
import sqlite3
import threading
import time
from collections.abc import Callable
from pathlib import Path

from support.processes import plain_environment

#: The callbacks to pass to the agent, and a function that waits until all is delivered.
Tracer = tuple[list, Callable[[], object]]


def environment(name: str, sink: str, store: Path) -> dict[str, str]:
    """Every endpoint is named, whichever tracer runs, so that none falls back to its cloud."""
    return plain_environment() | {
        "BENCHMARK_SINK": sink,
        "TRACEKIT_STORE": str(store),
        "LANGSMITH_ENDPOINT": sink,
        "LANGSMITH_API_KEY": "unused",
        "LANGSMITH_TRACING": "true" if name == "langsmith" else "false",
        "LANGFUSE_BASE_URL": sink,
        "LANGFUSE_HOST": sink,
        "LANGFUSE_PUBLIC_KEY": "pk-lf-unused",
        "LANGFUSE_SECRET_KEY": "sk-lf-unused",
    }


def untraced() -> Tracer:
    return [], lambda: None


def bare() -> Tracer:
    """The floor: each span's times and output go on a queue, and a thread writes them out."""
    from langchain_core.callbacks import BaseCallbackHandler

    finished, started = queue.Queue(), {}

    class Bare(BaseCallbackHandler):
        run_inline = True

        def on_chain_start(self, serialized, inputs, /, *, run_id, **details):
            started[run_id] = time.time()

        def on_chain_end(self, outputs, *, run_id, **details):
            finished.put((run_id, started.pop(run_id), time.time(), outputs))

        on_chat_model_start = on_tool_start = on_chain_start
        on_llm_end = on_tool_end = on_chain_end

    def as_data(value: object) -> object:
        return getattr(value, "__dict__", None) or str(value)

    def write() -> None:
        database = sqlite3.connect(os.environ["TRACEKIT_STORE"])
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("CREATE TABLE spans (id, content)")
        while True:
            batch = [finished.get()]
            time.sleep(0.2)
            batch += [finished.get() for _ in range(finished.qsize())]
            rows = [(run.hex, json.dumps(content, default=as_data)) for run, *content in batch]
            with database:
                database.executemany("INSERT INTO spans VALUES (?, ?)", rows)
            for _ in batch:
                finished.task_done()

    threading.Thread(target=write, daemon=True).start()
    return [Bare()], finished.join


def tracekit_store() -> Tracer:
    import tracekit

    return [tracekit.TraceHandler()], lambda: tracekit.flush(120)


def tracekit_export() -> Tracer:
    os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] = os.environ["BENCHMARK_SINK"]
    import tracekit

    return [tracekit.OTelHandler(capture_content=True)], lambda: tracekit.flush(120)


def langsmith() -> Tracer:
    from langchain_core.tracers.langchain import wait_for_all_tracers

    return [], wait_for_all_tracers


def langfuse() -> Tracer:
    from langfuse import get_client
    from langfuse.langchain import CallbackHandler

    client = get_client()
    return [CallbackHandler()], client.flush


def openinference() -> Tracer:
    from openinference.instrumentation.langchain import LangChainInstrumentor
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    exporter = OTLPSpanExporter(f"{os.environ['BENCHMARK_SINK']}/v1/traces")
    provider.add_span_processor(BatchSpanProcessor(exporter))
    LangChainInstrumentor().instrument(tracer_provider=provider)
    return [], provider.force_flush


TRACERS: dict[str, Callable[[], Tracer]] = {
    "none": untraced,
    "bare": bare,
    "tracekit": tracekit_store,
    "tracekit-otlp": tracekit_export,
    "langsmith": langsmith,
    "langfuse": langfuse,
    "openinference": openinference,
}
