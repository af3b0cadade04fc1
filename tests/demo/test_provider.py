import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from tracekit.demo.provider import Reply, ScriptedProvider

# The SDK deprecates legacy completions, which applications still use.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture
def client(provider):
    options = provider.client_options()
    names = ("base_url", "api_key", "max_retries", "http_client")
    return openai.OpenAI(**{name: options[name] for name in names})


def test_the_script_comes_first_then_the_responder(provider):
    model = provider.chat_model()
    provider.script("one", Reply("two"))
    assert [model.invoke("Hi").content for _ in range(3)] == ["one", "two", "ok"]
    provider.responder = lambda request: request.body["messages"][0]["content"].upper()
    assert model.invoke("Hi").content == "HI"


@pytest.mark.parametrize("streaming", [False, True])
def test_tool_calls_and_usage_reach_langchain_and_the_ledger(provider, streaming):
    calls = [("add", {"a": 1}), ("add", "not json")]
    counts = {"cache_read_tokens": 60, "reasoning_tokens": 5}
    provider.script(Reply("Adding", tool_calls=calls, input_tokens=100, output_tokens=9, **counts))
    message = provider.chat_model(streaming=streaming).invoke("Hi")
    assert message.content == "Adding"
    assert [call["args"] for call in message.tool_calls] == [{"a": 1}]
    assert [call["args"] for call in message.invalid_tool_calls] == ["not json"]
    assert message.usage_metadata["total_tokens"] == 109
    assert message.usage_metadata["input_token_details"]["cache_read"] == 60
    assert message.usage_metadata["output_token_details"]["reasoning"] == 5
    [charge] = provider.ledger
    assert (charge.model, charge.input_tokens, charge.output_tokens) == ("gpt-4o-mini", 100, 9)


def test_a_stream_has_its_pieces_up_to_a_stop_and_usage_only_on_request(provider, client):
    provider.script(Reply(chunks=["a", "bEN", "Dc"]))
    chunks = list(
        client.chat.completions.create(model="m", messages=HELLO, stream=True, stop="END")
    )
    assert [chunk.choices[0].delta.content for chunk in chunks] == ["", "a", "b", None]
    assert not any(chunk.usage for chunk in chunks)


def test_a_stream_can_fail_midway(provider):
    provider.script(Reply("one two three", fail_after_chunks=2))
    seen = []
    with pytest.raises(openai.APIError, match="stream failed"):
        seen.extend(chunk.content for chunk in provider.chat_model().stream("Hi"))
    assert "".join(seen) == "one two"


def test_a_refused_request_is_not_billed(provider):
    provider.script(Reply("Slow down", status=429))
    with pytest.raises(openai.RateLimitError, match="Slow down"):
        provider.chat_model().invoke("Hi")
    assert (len(provider.requests), provider.ledger) == (1, [])


def test_every_choice_is_billed(provider, client):
    provider.script("12345678", "12345678")
    chat = client.chat.completions.create(model="m", messages=HELLO, n=3)
    assert (len(chat.choices), chat.usage.completion_tokens) == (3, 6)
    legacy = client.completions.create(model="m", prompt=["abcd", "efgh"], n=2)
    assert (len(legacy.choices), legacy.usage.total_tokens) == (4, 10)


def test_legacy_completions_stream(provider, client):
    provider.script("one two")
    chunks = client.completions.create(model="m", prompt="Count", stream=True)
    assert [chunk.choices[0].text for chunk in chunks] == ["one", " two", ""]


def test_azure_deployment_paths_are_served(provider):
    azure = openai.AzureOpenAI(
        azure_endpoint=provider.url,
        api_key="key",
        api_version="2024-10-21",
        http_client=provider.client_options()["http_client"],
    )
    provider.script(Reply("Hi", model="gpt-4o"))
    assert azure.chat.completions.create(model="prod", messages=HELLO).model == "gpt-4o"
    assert provider.requests[0].path.startswith("/openai/deployments/prod/")


def test_embeddings_agree_in_both_encodings_and_leave_the_script_alone(provider, client):
    provider.script("kept")
    red, same, other = provider.embeddings().embed_documents(["red fox", "Fox, red", "tax law"])
    floats = client.embeddings.create(model="m", input="red fox", encoding_format="float")
    assert red == same != other
    assert floats.data[0].embedding == pytest.approx(red)
    assert provider.chat_model().invoke("Hi").content == "kept"


def test_a_gated_reply_holds_up_no_other(provider):
    gate, arrived = threading.Event(), threading.Event()
    provider.responder = lambda request: arrived.set() or Reply("late", gate=gate)
    model = provider.chat_model()
    with ThreadPoolExecutor() as pool:
        late = pool.submit(model.invoke, "Hi")
        arrived.wait()
        provider.script("early")
        assert (model.invoke("Hi").content, late.done()) == ("early", False)
        gate.set()
        assert late.result().content == "late"


def test_one_model_works_in_successive_event_loops(provider):
    model = provider.chat_model()
    assert [asyncio.run(model.ainvoke("Hi")).content for _ in range(2)] == ["ok", "ok"]


def test_proxies_in_the_environment_are_ignored(provider, monkeypatch):
    with ScriptedProvider() as proxy:
        for name in ("http_proxy", "ALL_PROXY", "OPENAI_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        provider.chat_model().invoke("Hi")
    assert (len(provider.requests), proxy.requests) == (1, [])
