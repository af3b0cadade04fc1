from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner
from langchain_core.language_models import FakeListChatModel

import tracekit
from tests.analysis.agents import kinds, run_agent
from tests.analysis.test_tool_findings import SEARCH, search
from tracekit.cli import main


def test_findings_are_stored_filtered_shown_and_exported(provider, store, tmp_path):
    in_memory = run_agent(provider, "graph", [search], [SEARCH] * 3)
    run_agent(provider, "graph", [search], [SEARCH])

    (trace,) = store.traces("finding:loop")
    assert trace.findings == in_memory
    shown = CliRunner().invoke(main, ["show", trace.id]).output
    assert all(text in shown for text in ("loop: The agent ran", "nothing on tents", "give up"))
    exported, copy = CliRunner().invoke(main, ["export"]).output, str(tmp_path / "copy.db")
    CliRunner().invoke(main, ["import", "--store", copy], input=exported)
    assert tracekit.Store(copy).trace(trace.id).findings == in_memory


def test_spans_that_arrive_one_by_one_in_any_order_give_the_same_findings(provider, tmp_path):
    expected = run_agent(provider, "graph", [search], [("search", {"query": "down"}), SEARCH])
    (trace,) = tracekit.Store().traces()
    for order in (1, -1):
        with tracekit.Store(tmp_path / f"{order}.db") as other:
            for span in trace.spans[::order]:
                other.add([span])
            assert other.trace(trace.id).findings == expected


@pytest.mark.parametrize("has_name", [True, False])
def test_a_sessions_turns_are_read_from_the_store(provider, has_name):
    model = provider.chat_model() if has_name else FakeListChatModel(responses=["Hello."])
    for question in ("Hello, my name is Ada.", "Who am I?"):
        with tracekit.tracing(session="s"):
            model.invoke(question)

    assert [kinds(t.findings) for t in tracekit.Store().traces()] == [["history_dropped"], []]


def test_a_stall_is_noticed_by_a_reader_and_goes_when_the_run_ends(store, store_location):
    def run(digit, minutes_ago, seconds=None):
        start = datetime.now(UTC) - timedelta(minutes=minutes_ago)
        span = tracekit.Span(id="1" * 16, trace_id=digit * 32, name="sync", start=start)
        return replace(span, status="ok", end=start + timedelta(0, seconds)) if seconds else span

    store.add([run("a", 9, 2), run("b", 8, 3), run("c", 5)])
    with tracekit.Store(store_location) as reader:
        (stalled,) = reader.traces("finding:stalled")
    assert stalled.findings[0].evidence == "2 like it took a median of 2.50 s."

    store.add([run("c", 5, 299)])
    assert store.traces("finding:stalled") == []


@pytest.mark.expects_fault
def test_a_users_detectors_are_stored_and_cannot_break_the_others(provider):
    tracekit.detector(lambda trace: 1 / 0)
    tracekit.detector(lambda trace: ["not a finding"])

    @tracekit.detector
    def terse(trace):
        if len(trace.answer) < 20:
            yield tracekit.Finding("terse", trace.root.id, "The answer is short.")

    run_agent(provider, "graph", [search], [SEARCH] * 3)

    (trace,) = tracekit.Store().traces("finding:terse")
    assert kinds(trace.findings) == ["loop", "terse"]
