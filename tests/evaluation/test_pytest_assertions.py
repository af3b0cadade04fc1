"""The `trace` fixture, used as any test would."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from unittest.mock import ANY

import openai
import pytest

import tracekit
from tests.analysis.agents import every_agent, run_agent
from tests.support import QUESTION, Recorder, weather, weather_agent
from tracekit.demo.provider import Reply
from tracekit.evaluation.trace_capture import capturing


def fails(message):
    return pytest.raises(AssertionError, match=message)


@tracekit.tool
def book(city, day=None, party=None):
    return "booked"


@every_agent
def test_tools_of_every_sort_of_agent(trace, provider, sort):
    run_agent(provider, sort, [weather], [("weather", {"city": "Oslo"})])

    trace.assert_tool_called("weather")
    trace.assert_tool_called("weather", {"city": "Oslo"})
    trace.assert_tool_not_called("weather", {"city": "Rome"})
    trace.assert_tool_called("weather", city="Oslo")
    trace.assert_tool_not_called("weather", city="Rome")
    trace.assert_tool_not_called("book")
    with fails(r"weather\(city='Rome'\) was not called. The calls:\n  weather\(.*'Oslo'\)"):
        trace.assert_tool_called("weather", city="Rome")
    with fails("weather was called"):
        trace.assert_tool_not_called("weather")


def test_arguments_match_as_a_subset(trace):
    book("Oslo", date(2030, 1, 2), {"adults": 2, "ages": [4, 0.1 + 0.2]})

    trace.assert_tool_called("book", day=date(2030, 1, 2), city=ANY)
    trace.assert_tool_called("book", party={"ages": (4, pytest.approx(0.3))})
    trace.assert_tool_not_called("book", party={"ages": [4]})
    trace.assert_tool_not_called("book", name=ANY)


def test_order(trace):
    for name in ("search", "read", "search", "book"):
        with tracekit.span(name, kind="tool"):
            trace.assert_tool_called(name)  # even while it runs

    trace.assert_tool_order("search", "search", "book")
    trace.assert_tool_order("search", "read", "search", "book", exact=True)
    for names in [("book", "search"), ("read", "read")]:
        with fails("Expected " + " → ".join(names)):
            trace.assert_tool_order(*names)
    with fails("exactly search → book"):
        trace.assert_tool_order("search", "book", exact=True)


def test_ceilings_include_their_limit(trace, provider, store_path):
    weather_agent(provider).invoke(QUESTION)

    assert (trace.calls, trace.input_tokens, trace.output_tokens) == (2, 130, 30)
    assert (trace.total_tokens, trace.cost, trace.unpriced_calls) == (160, 0.0000375, 0)
    trace.assert_max_cost(0.0000375)
    trace.assert_max_tokens(160)
    trace.assert_max_calls(2)
    trace.assert_no_findings()
    with fails(r"was \$0.0000375, over the ceiling of \$0.00003\."):
        trace.assert_max_cost(0.00003)
    with fails(r"ceiling of \$0.00003749\."):
        trace.assert_max_cost(0.00003749)
    with fails("160 tokens, over the ceiling of 159"):
        trace.assert_max_tokens(159)
    with fails("2 model calls, over the ceiling of 1"):
        trace.assert_max_calls(1)
    assert tracekit.flush(30)
    assert not store_path.exists()


def test_an_unknown_figure_is_under_no_ceiling(trace, provider):
    provider.script("Hello")
    provider.chat_model("home-made").invoke("Hi")
    with fails("1 unpriced call to home-made"):
        trace.assert_max_cost(100)

    with tracekit.span("silent", kind="llm"), fails("silent is still running"):
        trace.assert_max_calls(100)
    with fails("silent reported none"):
        trace.assert_max_tokens(1000)


@pytest.mark.parametrize(
    ("assertion", "arguments"),
    [
        ("tool_not_called", ["book"]),
        ("max_cost", [1]),
        ("max_tokens", [1]),
        ("max_calls", [1]),
        ("no_findings", []),
    ],
)
def test_nothing_passes_when_nothing_was_traced(trace, assertion, arguments):
    with fails("Nothing was traced"):
        getattr(trace, f"assert_{assertion}")(*arguments)


def test_mistakes_that_would_always_pass_are_refused(trace):
    book("Oslo")
    with pytest.raises(TypeError, match="name as text"):
        trace.assert_tool_not_called(book)
    with pytest.raises(TypeError, match="each name"):
        trace.assert_tool_order()
    with pytest.raises(ValueError, match="0 or more"):
        trace.assert_max_tokens(float("nan"))


def test_findings(trace, provider):
    run_agent(provider, "graph", [weather], [("wether", {"city": "Oslo"})])

    with fails("1 finding:\n  unknown_tool: .*wether"):
        trace.assert_no_findings(ignore=["loop"])
    trace.assert_no_findings(ignore="unknown_tool")


def test_untraced_tools_of_a_bare_sdk_loop(trace, provider):
    provider.script(Reply(tool_calls=[("weather", {"city": "Oslo"})]), "Sunny")
    create = openai.OpenAI(base_url=provider.base_url, api_key="key").chat.completions.create
    messages = [{"role": "user", "content": "Weather?"}]
    reply = create(model="gpt-4o-mini", messages=messages).choices[0].message
    trace.assert_tool_not_called("weather")

    result = {"role": "tool", "tool_call_id": reply.tool_calls[0].id, "content": "Sunny"}
    create(model="gpt-4o-mini", messages=[*messages, reply, result])
    trace.assert_tool_called("weather", city="Oslo")


def test_threads_and_a_later_init_are_seen(trace):
    thread = threading.Thread(target=book, args=["Oslo"])
    thread.start()
    thread.join()
    tracekit.init()
    with ThreadPoolExecutor() as pool:
        pool.submit(book, "Rome").result()

    assert [span.input["city"] for span in trace.spans] == ["Oslo", "Rome"]


def test_an_earlier_init_stores_nothing_until_the_test_is_over():
    own = Recorder()
    tracekit.init(handlers=[own])
    with capturing() as recording:
        book("Oslo")
    book("Rome")

    assert tracekit.flush(30)
    assert len(own.spans) == 2
    assert [t.root.input["city"] for t in recording.traces] == ["Oslo"]
    with tracekit.Store() as store:
        assert [t.root.input["city"] for t in store.traces()] == ["Rome"]


def test_a_long_tree_keeps_both_ends(trace):
    for number in range(400):
        with tracekit.span(f"step{number}"):
            pass

    lines = [line.split()[0] for line in str(trace).splitlines() if line]
    assert lines[149:152] == ["step149", "…", "step250"]
    assert "100 more lines" in str(trace)
