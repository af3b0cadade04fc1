from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

import tracekit
from tests.otel.collector import Collector
from tests.support import QUESTION, run_python, weather_agent
from tracekit.evaluation.trace_capture import capturing, save


def stored():
    with tracekit.Store() as store:
        return {trace.id: len(trace.spans) for trace in store.traces()}


@tracekit.tool
def step(number):
    return number


def test_the_store_and_the_export_keep_the_same_whole_traces(monkeypatch):
    with Collector() as backend, ThreadPoolExecutor(2) as pool:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", backend.url)
        tracekit.init()
        for number in range(100):
            tracekit.configure(sample_rate=0.5)
            with tracekit.span("root"):
                tracekit.configure(sample_rate=number % 2)  # too late for this trace
                list(pool.map(step, range(2)))
        assert tracekit.flush(30)
    kept = stored()
    assert 20 < len(kept) < 80  # six standard deviations
    assert set(kept.values()) == {3}
    assert Counter(span.trace_id for span in backend.spans) == kept


def test_a_forked_child_follows_its_trace(tmp_path):
    source = """
        import multiprocessing, tracekit
        tracekit.init(sample_rate=0.5)
        for _ in range(4):
            with tracekit.span("root"):
                child = multiprocessing.get_context("fork").Process(target=tracekit.tool(lambda: 1))
                child.start()
                child.join()
    """
    pytest.importorskip("posix")
    run_python(tmp_path, source)
    assert set(stored().values()) <= {2}


def test_totals_budgets_and_metrics_count_dropped_traces(provider, monkeypatch):
    with Collector() as backend:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", backend.url)
        monkeypatch.setenv("TRACEKIT_SAMPLE_RATE", "0")
        with tracekit.tracing() as run, tracekit.track_usage(max_calls=2) as usage:
            agent = weather_agent(provider)
            agent.invoke(QUESTION)
            with pytest.raises(tracekit.BudgetExceeded):
                agent.invoke(QUESTION)
        assert tracekit.flush(30)
    assert (usage.total_tokens, usage.total_cost) == (160, pytest.approx(0.0000375))
    points = backend.metrics["gen_ai.client.token.usage"].histogram.data_points
    assert sum(point.sum for point in points) == 160
    tracekit.score(run.traces[0].id, "thumbs", 1)
    assert (stored(), backend.spans) == ({}, [])


def test_a_tests_traces_are_kept_and_redacted():
    tracekit.init(sample_rate=0, redact="emails")
    with capturing() as recording:
        step("ann@example.com")
    assert recording.traces[0].root.output == "ann@example.com"
    save(recording.traces, "test_it", "test_it", failed=True)
    with tracekit.Store() as store:
        assert store.traces()[0].root.output == "[REDACTED]"
