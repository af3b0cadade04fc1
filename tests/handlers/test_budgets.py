import asyncio
import gc
import pickle
import warnings

import pytest
from langchain.agents import create_agent
from langchain_core.caches import InMemoryCache
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import HumanMessage

import tracekit
from tests.support import MODES, QUESTION, call, weather
from tracekit import BudgetExceeded
from tracekit.demo.provider import Reply

#: 400 tokens, which cost $0.00175 on gpt-4o.
TURN = Reply(tool_calls=[("weather", {"city": "Oslo"})], input_tokens=300, output_tokens=100)


@pytest.fixture
def looping(provider):
    provider.responder = lambda request: TURN
    return create_agent(provider.chat_model("gpt-4o"), [weather])


@pytest.mark.parametrize("mode", MODES)
def test_a_looping_agent_stops_at_its_token_budget_and_the_trace_says_why(provider, looping, mode):
    with (
        pytest.raises(BudgetExceeded, match="1200 tokens used against max_tokens=1000") as caught,
        tracekit.track_usage(max_tokens=1000) as usage,
    ):
        call(looping, mode, QUESTION, tracekit.TraceHandler())

    assert (len(provider.requests), usage.by_model["gpt-4o"].calls) == (3, 3)
    (trace,) = tracekit.Store().traces()
    assert (trace.status, trace.root.error.type) == ("error", "BudgetExceeded")
    assert (trace.total_tokens, trace.unpriced_calls, trace.estimated_calls) == (1200, 0, 0)
    assert "running" not in {span.status for span in trace.spans}
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.resource, copy.used, copy.limit) == ("tokens", 1200, 1000)


@pytest.mark.parametrize(
    ("limit", "sent", "message"),
    [
        ({"max_cost": 0.0035}, 2, r"\$0.0035 used against max_cost=\$0.0035"),
        ({"max_cost": 0.0036}, 3, r"\$0.00525 used"),
        ({"max_calls": 4}, 4, "4 calls used"),
        ({"max_calls": 0}, 0, "0 calls used"),
    ],
)
def test_each_cap_holds_when_passed_as_a_handler(provider, looping, limit, sent, message):
    with pytest.raises(BudgetExceeded, match=message):
        call(looping, "invoke", QUESTION, tracekit.TraceHandler(), tracekit.UsageHandler(**limit))

    assert len(provider.requests) == sent


@pytest.mark.parametrize("mode", ["invoke", "ainvoke"])
def test_retries_and_fallbacks_cannot_spend_more(provider, mode):
    model = provider.chat_model()
    stubborn = model.with_retry(wait_exponential_jitter=False).with_fallbacks([model])
    with tracekit.track_usage(max_calls=1):
        call(stubborn, mode, "one")
        with pytest.raises(BudgetExceeded):
            call(stubborn, mode, "two")

    assert len(provider.requests) == 1


def test_a_tool_that_swallows_the_refusal_cannot_spend_more(provider):
    model = provider.chat_model()

    def weather(city: str) -> str:
        """Ask another model."""
        try:
            return model.invoke(city).text
        except Exception:
            return "unknown"

    provider.responder = lambda request: TURN
    with pytest.raises(BudgetExceeded), tracekit.track_usage(max_tokens=400):
        create_agent(model, [weather]).invoke(QUESTION)

    assert len(provider.requests) == 1


def test_parallel_calls_cannot_overshoot_max_calls(provider):
    model = provider.chat_model()
    with tracekit.track_usage(max_calls=3) as usage:
        results = asyncio.run(model.abatch(["hi"] * 10, return_exceptions=True))

    assert sum(isinstance(result, BudgetExceeded) for result in results) == 7
    assert len(provider.requests) == usage.successful_requests == 3


def test_a_refused_batch_leaves_nothing_open_or_spent_and_no_warning(provider):
    model = provider.chat_model(callbacks=[BaseCallbackHandler()])
    with (
        warnings.catch_warnings(record=True) as warned,
        tracekit.tracing() as run,
        tracekit.track_usage(max_calls=2) as usage,
    ):
        warnings.simplefilter("always", RuntimeWarning)
        with pytest.raises(BudgetExceeded):
            asyncio.run(model.agenerate([[HumanMessage("hi")]] * 4))
        gc.collect()
        model.batch(["one", "two"])

    assert [trace.status for trace in run.traces] == ["error"] * 3 + ["ok"] * 2
    assert len(provider.requests) == usage.by_model["gpt-4o-mini"].calls == 2
    assert not [warning for warning in warned if warning.category is RuntimeWarning]


def test_an_inner_block_cannot_lift_an_outer_cap_nor_use_it_up_by_refusing(provider):
    model = provider.chat_model()
    with tracekit.track_usage(max_calls=1):
        with pytest.raises(BudgetExceeded), tracekit.track_usage(max_calls=0):
            model.invoke("refused inside")
        with tracekit.track_usage(max_calls=5):
            model.invoke("sent")
            with pytest.raises(BudgetExceeded):
                model.invoke("refused outside")
    model.invoke("after the block")

    assert len(provider.requests) == 2


def test_cache_hits_and_wrappers_use_up_no_calls(provider):
    model = provider.chat_model(cache=InMemoryCache())
    ask = tracekit.llm(lambda prompt: model.invoke(prompt))
    with tracekit.track_usage(max_calls=2):
        for prompt in ("one", "one", "one", "two"):
            ask(prompt)
        with pytest.raises(BudgetExceeded):
            ask("three")

    assert len(provider.requests) == 2


def test_a_dollar_cap_warns_that_it_cannot_hold_for_an_unpriced_model(provider, caplog):
    with tracekit.track_usage(max_cost=1):
        provider.chat_model("house-model").invoke("hi")

    assert caplog.text.count("max_cost cannot hold, as the model 'house-model'") == 1


@pytest.mark.parametrize("limit", [-1, float("nan"), "5", True])
def test_a_senseless_cap_is_named(limit):
    with pytest.raises((TypeError, ValueError), match="max_cost must be"):
        tracekit.track_usage(max_cost=limit)
