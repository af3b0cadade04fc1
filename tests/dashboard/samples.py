"""Traces for the dashboard to show."""

from datetime import UTC, datetime, timedelta

from tracekit.model.messages import text_message
from tracekit.model.span import Event, ModelCall, Price, Span, SpanError, Usage

START = datetime(2025, 3, 4, 12, 0, tzinfo=UTC)
MARKUP = "\"'></title></pre><img class=injected src=x><script class=injected>alert(1)</script>"


def trace_id(number):
    return f"{number:04x}".ljust(32, "a")


def span_id(number):
    return f"{number:016x}"


def make_span(number=1, *, trace=1, parent=None, at=0.0, seconds=1.0, **fields):
    start = START + timedelta(minutes=trace, seconds=at)
    return Span(
        id=span_id(number),
        trace_id=trace_id(trace),
        parent_id=parent and span_id(parent),
        start=start,
        end=None if seconds is None else start + timedelta(seconds=seconds),
        **{"name": f"step {number}", "status": "ok", **fields},
    )


def agent_run(trace=1):
    """Four seconds: a model call, a tool that fails and is handled, and a second call."""
    question = text_message("user", "Weather in Köln?")
    request = {
        "role": "assistant",
        "parts": [
            {"type": "reasoning", "content": "I need the forecast."},
            {"type": "tool_call", "id": "call_1", "name": "weather", "arguments": {"city": "Köln"}},
        ],
    }
    result = {
        "role": "tool",
        "parts": [
            {"type": "tool_call_response", "id": "call_1", "response": "No data", "is_error": True}
        ],
    }
    model = {"trace": trace, "parent": 1, "kind": "llm", "name": "ChatOpenAI", "model": "gpt-4o"}
    return [
        make_span(
            1,
            trace=trace,
            name="forecaster",
            kind="agent",
            seconds=4,
            input={"question": "Weather in Köln?"},
            output={"answer": "I could not find out."},
            events=[Event("agent_action", START + timedelta(minutes=trace, seconds=1), {"n": 1})],
        ),
        make_span(
            2,
            **model,
            input=[question],
            output=[request],
            call=ModelCall(provider="openai", parameters={"temperature": 0.3}),
            usage=Usage(1000, 100),
            cost=0.0035,
            price=Price("openai/gpt-4o", 0.0025, 0.001),
        ),
        make_span(
            3,
            trace=trace,
            parent=1,
            at=1,
            name="weather",
            kind="tool",
            status="error",
            error=SpanError("TimeoutError", "No reply", 'File "weather.py", line 7'),
        ),
        make_span(
            4,
            **model,
            at=2,
            seconds=2,
            input=[question, request, result],
            output=[text_message("assistant", "I could not find out.")],
            usage=Usage(1200, 20),
            cost=0.0032,
        ),
    ]


def markup_everywhere():
    parts = [
        {"type": "text", "content": MARKUP},
        {"type": "reasoning", "content": MARKUP},
        {"type": "tool_call", "id": MARKUP, "name": MARKUP, "arguments": {MARKUP: MARKUP}},
        {"type": "tool_call_response", "id": MARKUP, "response": MARKUP},
        {"type": "media", "media_type": MARKUP, "uri": MARKUP, "detail": MARKUP},
        {"type": "other", "content": MARKUP},
        {"type": MARKUP},
    ]
    return [
        make_span(
            kind="llm",
            status="error",
            **dict.fromkeys(("name", "project", "session", "user", "model"), MARKUP),
            input=[{"role": MARKUP, "name": MARKUP, "parts": parts}],
            output=[{"page_content": MARKUP, "id": MARKUP, "metadata": {MARKUP: MARKUP}}],
            tags=[MARKUP],
            metadata={MARKUP: [MARKUP]},
            error=SpanError(MARKUP, MARKUP, MARKUP),
            events=[Event(MARKUP, START, MARKUP)],
            call=ModelCall(provider=MARKUP, parameters={MARKUP: 1}, tools=[{"name": MARKUP}]),
            usage=Usage(1, 1),
            cost=0.5,
            price=Price(MARKUP, 0.25, 0.25, uncertain=MARKUP),
        )
    ]
