import json

import pytest
from langchain_openai import AzureChatOpenAI

import tracekit
from tests.support import Recorder, run_python
from tracekit.demo.provider import Reply


def ask(model):
    recorder = Recorder()
    model.invoke("Hello", {"callbacks": [recorder]})
    return recorder.spans[0]


def reply(model=None, input_tokens=1000, output_tokens=500, **more):
    return Reply("Hi", model=model, input_tokens=input_tokens, output_tokens=output_tokens, **more)


def azure(provider, deployment, **more):
    options = provider.client_options() | {"base_url": None, "azure_endpoint": provider.url}
    return AzureChatOpenAI(azure_deployment=deployment, api_version="2024-10-21", **options, **more)


def test_dated_name_and_unknown_model(provider, caplog):
    tracekit.set_price("acme", input=1, output=2)
    provider.script(reply("acme-2025-03-01"), reply("mystery"), reply("mystery"))
    model = provider.chat_model("acme")
    with tracekit.track_usage() as usage:
        dated, unknown = ask(model), ask(model)

    assert (dated.cost, dated.price.entry, unknown.cost) == (0.002, "user/acme", None)
    assert (usage.total_cost, usage.unpriced_calls) == (0.002, 1)
    assert ask(model).cost is None
    (warning,) = [r.getMessage() for r in caplog.records if r.name == "tracekit"]
    assert "set_price('mystery'" in warning


def test_azure_deployments(provider):
    provider.responder = lambda request: reply("gpt-4")
    assert "set_alias('new'" in ask(azure(provider, "new")).price.uncertain

    tracekit.set_alias("new", "gpt-4-1106-preview")
    tracekit.set_alias("old", "gpt-4-0613")
    spans = [ask(azure(provider, name)) for name in ("new", "old")]
    assert [(span.cost, span.price.uncertain) for span in spans] == [(0.025, None), (0.06, None)]


def test_reasoning_is_charged_once(provider):
    tracekit.set_price("acme", input=0, output=4.5)
    provider.script(reply(output_tokens=1000, reasoning_tokens=800))
    span = ask(provider.chat_model("acme"))
    assert (span.price.output_cost, span.price.uncertain) == (0.0045, None)
    assert (span.usage.output_tokens, span.usage.reasoning_tokens) == (1000, 800)


def test_fifty_prices(provider, tmp_path):
    prices = {f"private-{n}": {"input": n, "output": 4 * n} for n in range(1, 51)}
    file = tmp_path / "prices.json"
    file.write_text(json.dumps(prices | {"broken": {"input": "cheap"}}))
    provider.responder = lambda request: reply()
    with pytest.raises(ValueError, match="'broken': input must be a number"):
        tracekit.load_prices(file)
    assert ask(provider.chat_model("private-2")).cost is None

    file.write_text(json.dumps(prices))
    tracekit.load_prices(file)
    assert [ask(provider.chat_model(f"private-{n}")).cost for n in (2, 50)] == [0.006, 0.15]


def test_a_call_keeps_its_price_whenever_it_is_read(provider):
    provider.responder = lambda request: reply()
    model = provider.chat_model("acme")
    with tracekit.tracing() as run, tracekit.track_usage() as usage:
        for rate in (1, 10):
            tracekit.set_price("acme", input=rate, output=0)
            model.invoke("Hello")
    unread = ask(model)
    tracekit.set_price("acme", free=True)

    assert tracekit.flush(30)
    assert [tracekit.Store().trace(trace.id).cost for trace in run.traces] == [0.001, 0.01]
    assert (usage.total_cost, unread.cost) == (0.011, 0.01)


@pytest.mark.parametrize("content", [None, "model,input\ngpt-4o-mini,cheap"])
def test_a_bad_setting_warns_once_and_marks_list_prices(
    provider, tmp_path, monkeypatch, caplog, content
):
    file = tmp_path / "prices.csv"
    if content:
        file.write_text(content)
    monkeypatch.setenv("TRACEKIT_PRICES", str(file))
    for _ in range(2):
        assert "TRACEKIT_PRICES" in ask(provider.chat_model()).price.uncertain
    assert caplog.text.count("TRACEKIT_PRICES was not loaded") == 1
    assert "prices.csv" in caplog.text


def test_the_setting_survives_a_change_of_folder(tmp_path, monkeypatch):
    (tmp_path / "prices.toml").write_text("[acme]\ninput = 2\noutput = 8")
    monkeypatch.chdir(tmp_path)
    source = """
        import os, tracekit
        os.chdir("..")
        with tracekit.track_usage() as usage, tracekit.span("call", kind="llm") as span:
            span.model, span.usage = "acme", tracekit.Usage(1000, 500)
        print(usage.total_cost)
    """
    assert run_python(tmp_path, source, TRACEKIT_PRICES="prices.toml").stdout == "0.006\n"


def test_no_usage_and_no_vocabulary(provider, monkeypatch, tmp_path):
    tried = []
    monkeypatch.setattr("tiktoken.load.read_file", tried.append)
    monkeypatch.setattr("urllib.request.OpenerDirector.open", lambda *a, **k: tried.append(a))
    provider.script(Reply("It is sunny.", report_usage=False))
    with tracekit.track_usage() as usage:
        assert provider.chat_model().invoke("Hello").content == "It is sunny."

    assert (usage.prompt_tokens, usage.completion_tokens, usage.estimated_calls) == (8, 4, 1)
    assert "≈" in str(usage)
    assert not tried


def test_azure_stream_without_usage(provider):
    provider.script("It is sunny.")
    with tracekit.track_usage() as usage:
        list(azure(provider, "gpt-4o", stream_usage=False).stream("Hello"))
    assert (usage.prompt_tokens, usage.completion_tokens, usage.estimated_calls) == (8, 4, 1)


def test_a_refused_request_gets_no_estimate(provider):
    provider.script(Reply("Slow down", status=429))
    with tracekit.track_usage() as usage, pytest.raises(Exception, match="Slow down"):
        provider.chat_model().invoke("Hello")
    assert (usage.total_tokens, usage.estimated_calls, usage.unpriced_calls) == (0, 0, 0)
