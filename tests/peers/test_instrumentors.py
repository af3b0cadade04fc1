"""Dollars are worked out from list prices for a million tokens.

gpt-4o-mini: $0.15 in, $0.075 cached, $0.60 out. text-embedding-3-small: $0.02.
claude-haiku-4-5: $1 in, $0.10 cached, $1.25 written, $2 written for an hour, $5 out.
"""

import openai
import pytest
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from openinference.instrumentation import using_attributes
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry import trace as otel_trace
from opentelemetry.instrumentation.openai import OpenAIInstrumentor
from pydantic_ai import Agent
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from tests.support import QUESTION, named, of_kind, outline, script_weather, weather, weather_agent
from tracekit.demo.provider import Reply
from tracekit.model.messages import text_message

HELLO = [{"role": "user", "content": "Hello"}]


def assert_billed(traces, provider, dollars):
    for field in ("input_tokens", "output_tokens"):
        billed = sum(getattr(charge, field) for charge in provider.ledger)
        assert sum(getattr(trace, field) for trace in traces) == billed
    assert sum(trace.cost for trace in traces) == pytest.approx(dollars, rel=1e-9)
    assert {(t.project, t.unpriced_calls, t.estimated_calls) for t in traces} == {("shop", 0, 0)}


def assert_weather_dialogue(first, second):
    question = text_message("user", "Weather in Oslo?")
    call_id = first.output[0]["parts"][-1]["id"]
    call = {"type": "tool_call", "id": call_id, "name": "weather", "arguments": {"city": "Oslo"}}
    look = {"role": "assistant", "parts": [{"type": "text", "content": "Let me look."}, call]}
    result = {"type": "tool_call_response", "id": call_id, "response": "Sunny in Oslo"}
    assert (first.input, first.output) == ([question], [look])
    assert second.input[:2] == [question, look]
    assert [(m["role"], m["parts"]) for m in second.input[2:]] == [("tool", [result])]
    assert second.output == [text_message("assistant", "It is sunny.")]
    [offered] = first.call.tools
    assert (offered["name"], offered["description"]) == ("weather", "Look up the weather.")
    assert offered["parameters"]["required"] == ["city"]
    assert (first.model, first.call.provider) == ("gpt-4o-mini", "openai")
    return call_id


@pytest.fixture
def instrument(tracer_provider):
    instrumentors = []

    def start(instrumentor):
        instrumentor.instrument(tracer_provider=tracer_provider)
        instrumentors.append(instrumentor)

    yield start
    for instrumentor in instrumentors:
        instrumentor.uninstrument()


def test_openinference_agent(provider, instrument, received):
    instrument(LangChainInstrumentor())
    with using_attributes(session_id="chat-7", user_id="u1", tags=["v2"], metadata={"plan": "pro"}):
        weather_agent(provider).invoke(QUESTION)
    [trace] = received()
    assert outline(trace, "kind") == [
        "LangGraph agent",
        "  model chain",
        "    ChatOpenAI llm",
        "  tools chain",
        "    weather tool",
        "  model chain",
        "    ChatOpenAI llm",
    ]
    call_id = assert_weather_dialogue(*of_kind(trace, "llm"))
    tool = named(trace, "weather")
    assert (tool.output, tool.tool_call_id) == ("Sunny in Oslo", call_id)
    assert (trace.question, trace.answer) == ("Weather in Oslo?", "It is sunny.")
    assert (trace.session, trace.user, trace.tags) == ("chat-7", "u1", ["v2"])
    assert trace.root.metadata["plan"] == "pro"
    assert_billed([trace], provider, 130 * 0.15e-6 + 30 * 0.6e-6)


def test_openinference_retriever_and_failure(provider, instrument, received):
    class Shelf(BaseRetriever):
        def _get_relevant_documents(self, query):
            return [Document("Oslo is sunny.", metadata={"page": 3})]

    instrument(LangChainInstrumentor())
    Shelf().invoke("Oslo")
    provider.script(Reply("No such model", status=400))
    with pytest.raises(openai.BadRequestError):
        provider.chat_model().invoke("Hello")
    found, failed = (trace.root for trace in received())
    assert (found.kind, found.input) == ("retriever", "Oslo")
    assert found.output == [{"page_content": "Oslo is sunny.", "metadata": {"page": 3}, "id": None}]
    assert (failed.kind, failed.status, failed.usage) == ("llm", "error", None)
    assert "No such model" in failed.error.message


def test_openllmetry(provider, instrument, tracer_provider, received):
    """One test, as this instrumentor cannot be wholly removed and applied again."""
    instrument(OpenAIInstrumentor())
    with tracer_provider.get_tracer("shop").start_as_current_span("request"):
        weather_agent(provider).invoke(QUESTION)
    [trace] = received()
    assert outline(trace, "kind") == ["request chain", "  openai.chat llm", "  openai.chat llm"]
    assert_weather_dialogue(*of_kind(trace, "llm"))
    assert_billed([trace], provider, 130 * 0.15e-6 + 30 * 0.6e-6)

    provider.ledger.clear()
    provider.responder = lambda _: Reply(
        "Hi there", input_tokens=100, cache_read_tokens=20, output_tokens=9, reasoning_tokens=3
    )
    provider.embedding_reply = Reply(input_tokens=50)
    client = provider.openai_client()
    options = {"stream": True, "stream_options": {"include_usage": True}, "temperature": 0.5}
    list(client.chat.completions.create(model="gpt-4o-mini", messages=HELLO, **options))
    client.responses.create(model="gpt-4o-mini", input="Hello")
    client.embeddings.create(model="text-embedding-3-small", input=["a", "b"])
    traces = received()[1:]
    stream, response, embedding = (trace.root for trace in traces)
    assert stream.output == response.output == [text_message("assistant", "Hi there")]
    assert (stream.call.streamed, stream.call.parameters["temperature"]) == (True, 0.5)
    assert stream.call.time_to_first_token is not None
    assert stream.events == []
    assert (response.usage.cache_read_tokens, response.usage.reasoning_tokens) == (20, 3)
    assert (embedding.kind, embedding.input) == ("embedding", ["a", "b"])
    assert_billed(traces, provider, 2 * (80 * 0.15e-6 + 20 * 0.075e-6 + 9 * 0.6e-6) + 50 * 0.02e-6)


def run_pydantic_agent(model, tracer_provider):
    Agent.instrument_all(InstrumentationSettings(tracer_provider=tracer_provider))
    try:
        Agent(model, name="forecaster", tools=[weather]).run_sync("Weather in Oslo?")
    finally:
        Agent.instrument_all(False)


def test_pydantic_ai(provider, tracer_provider, received):
    script_weather(provider)
    hosted = OpenAIProvider(openai_client=provider.async_openai_client())
    run_pydantic_agent(OpenAIChatModel("gpt-4o-mini", provider=hosted), tracer_provider)
    [trace] = received()
    assert outline(trace, "kind") == [
        "forecaster agent",
        "  chat gpt-4o-mini llm",
        "  weather tool",
        "  chat gpt-4o-mini llm",
    ]
    call_id = assert_weather_dialogue(*of_kind(trace, "llm"))
    tool = named(trace, "weather")
    assert (tool.input, tool.output) == ({"city": "Oslo"}, "Sunny in Oslo")
    assert tool.tool_call_id == call_id
    assert (trace.question, trace.answer) == ("Weather in Oslo?", "It is sunny.")
    assert_billed([trace], provider, 130 * 0.15e-6 + 30 * 0.6e-6)


def test_anthropics_own_span_under_another_counts_once(
    provider, tracer_provider, received, monkeypatch
):
    # The SDK traces itself through the global provider, which can be set only once.
    monkeypatch.setattr(otel_trace, "_TRACER_PROVIDER", tracer_provider)
    cache = {"cache_read_tokens": 20, "cache_write_tokens": 10, "cache_write_1h_tokens": 4}
    provider.script(Reply("Sunny.", input_tokens=100, output_tokens=9, **cache))
    hosted = AnthropicProvider(anthropic_client=provider.async_anthropic_client())
    run_pydantic_agent(AnthropicModel("claude-haiku-4-5", provider=hosted), tracer_provider)
    [trace] = received()
    assert outline(trace, "kind") == [
        "forecaster agent",
        "  chat claude-haiku-4-5 llm",
        "    anthropic.messages.create llm",
    ]
    assert_billed([trace], provider, (70 * 1 + 20 * 0.1 + 6 * 1.25 + 4 * 2 + 9 * 5) / 1e6)
