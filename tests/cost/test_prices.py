import os
import random
from datetime import UTC, datetime, timedelta

import genai_prices
import pytest
from genai_prices.data import providers

import tracekit
from tests.cost.calls import bill
from tests.support import run_python
from tracekit import Span, Usage
from tracekit.cost.catalog import ListPrice
from tracekit.model.span import ModelCall

SONNET = "anthropic.claude-sonnet-4-5-20250929-v1:0"


@pytest.mark.parametrize(
    ("model", "provider", "cost"),
    [
        ("gpt-4o-mini-2024-07-18", "openai", 0.00045),
        ("openai/gpt-4o", "litellm", 0.0075),
        ("gpt-4o-2024-08-06", "azure.ai.openai", 0.0075),
        ("gpt-35-turbo-0125", "azure", 0.00125),
        ("ft:gpt-4o-mini-2024-07-18:acme::x1", "openai", 0.0009),
        ("gpt-4o-2024-08-06.ft-abc", "azure", 0.01125),
        ("models/gemini-2.5-flash", "google_genai", 0.00155),
        ("gemini-2.0-flash-001", "gcp.gemini", 0.0003),
        ("claude-sonnet-4-5@20250929", "google_vertexai", 0.0105),
        ("claude-3-5-haiku-20241022", "anthropic", 0.0028),
        (f"us.{SONNET}", "amazon_bedrock", 0.01155),
        (f"eu.{SONNET}", "anthropic-bedrock", 0.01155),
        (f"bedrock/us.{SONNET}", None, 0.01155),
        (f"arn:aws:bedrock:us-east-1:1:inference-profile/global.{SONNET}", "aws.bedrock", 0.0105),
        ("grok-3", "xai", 0.0105),
    ],
)
def test_names_resolve(model, provider, cost):
    found = bill(model, provider)
    assert (found.cost, found.price.uncertain) == (cost, None)


def test_bedrock_region_comes_from_the_request():
    assert (
        bill("claude-sonnet-4-5-20250929", "anthropic", request_model=f"us.{SONNET}").cost
        == 0.01155
    )


@pytest.mark.parametrize(
    ("model", "provider"),
    [
        ("deepseek-r1", "ollama"),
        ("ollama/deepseek-r1", "litellm"),
        ("deepseek-r1:8b", "openai"),
        ("openai/gpt-oss-20b", "huggingface"),
        ("ft:gpt-4-0613:acme::x1", "openai"),
        ("o4-mini-2025-04-16.ft-abc", "azure"),
        (f"arn:aws:bedrock:us-east-1:1:custom-model/{SONNET}/abc", "aws"),
        ("gpt-4o", "groq"),
        ("whisper-1", "openai"),
        (None, None),
    ],
)
def test_no_other_models_price_is_borrowed(model, provider):
    assert bill(model, provider) == (Usage(1000, 500), None, None)


@pytest.mark.parametrize(
    ("model", "provider", "context", "reason"),
    [
        ("claude-sonnet-4-5-turbo", "anthropic", {}, "only the similar"),
        ("gpt-4o-2099-01-01", "openai", {}, "only the similar"),
        ("deepseek-chat", "openai", {}, "deepseek's price"),
        ("gpt-4", "openai", {"service_tier": "flex"}, "service_tier=flex"),
    ],
)
def test_guesses_say_so(model, provider, context, reason):
    assert reason in bill(model, provider, price_context=context).price.uncertain


def test_date_tier_and_long_context():
    million = Usage(1_000_000)
    assert bill("o3", "openai", million, at=datetime(2025, 5, 1, tzinfo=UTC)).cost == 10
    assert bill("o3", "openai", million).cost == 2
    later = datetime(2026, 11, 1, tzinfo=UTC)
    flex = bill("o3", "openai", million, at=later, price_context={"service_tier": "flex"})
    assert (flex.cost, flex.price.uncertain) == (1, None)
    assert bill("gemini-2.5-pro", "google", Usage(200_000)).cost == 0.25
    assert bill("gemini-2.5-pro", "google", Usage(200_001)).cost == 0.5000025


def test_cache_lifetimes_and_savings():
    usage = Usage(1300, 0, 1000, 200, details={"cache_write_1h_tokens": 50})
    price = bill("claude-sonnet-4-5", "anthropic", usage).price
    # 100 at $3, 1000 at $0.30, 150 at $3.75 and 50 at $6, against 1300 at $3.
    assert (price.input_cost, price.cache_savings) == (0.0014625, 0.0024375)


def test_inconsistent_counts_are_flagged():
    found = bill("gpt-4o", "openai", Usage(10, -5, cache_read_tokens=1000))
    assert found.cost == 0.00125
    assert "fewer than their parts" in found.price.uncertain


def test_cached_rates_agree_with_genai_prices_on_the_whole_table():
    rng = random.Random(3)
    compared = 0
    for provider, model in ((p, m) for p in providers for m in p.models):
        entry = ListPrice(provider, model)
        contexts = [{}, *(variant.when for variant in model.price_variants or ())]
        for context in contexts * (
            1 if len(contexts) == 1 and not isinstance(model.prices, list) else 3
        ):
            at = datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=rng.uniform(0, 1200))
            fresh, read, written, said = (
                rng.randrange(1, rng.choice([99, 300_000])) for _ in "1234"
            )
            details = rng.choice(
                [
                    {"cache_write_1h_tokens": written // 2, "web_searches": 2},
                    {"input_audio_tokens": fresh // 2, "output_audio_tokens": said // 3},
                ]
            )
            if "input_audio_tokens" in details:
                read = written = 0
            usage = Usage(fresh + read + written, said, read, written, said // 2, details=details)
            theirs = genai_prices.Usage(
                input_tokens=usage.input_tokens,
                output_tokens=said,
                cache_read_tokens=read,
                cache_write_tokens=written,
                output_reasoning_tokens=said // 2,
                **details,
            )
            span = Span(
                id="", trace_id="", name="", start=at, call=ModelCall(price_context=context)
            )
            ours = entry.bill(span, usage, None)
            try:
                expected = model.calc_price(
                    theirs, provider, genai_request_timestamp=at, price_context=context
                )
            except ValueError:  # it also charges for a unit, such as seconds, that is not given
                continue
            if ours is None:
                assert expected.total_price == 0
                continue
            compared += 1
            assert (ours.cost, ours.price.input_cost, ours.price.output_cost) == (
                float(expected.total_price),
                float(expected.input_price),
                float(expected.output_price),
            ), model.id
    assert compared > 2500


def test_own_prices_match_dates_and_wildcards_only():
    tracekit.set_price("GPT-4o", input=1, output=2)
    tracekit.set_price("acme-*", input=2, output=2)
    tracekit.set_price("acme-big*", input=4, output=2)
    tracekit.set_price("*", free=True, provider="ollama")

    assert bill("openai/gpt-4o-2024-08-06").cost == 0.002
    assert bill("gpt-4o-mini").price.entry == "openai/gpt-4o-mini"
    assert bill("ft:gpt-4o-2024-08-06:acme::x1").price.entry == "openai/ft:gpt-4o"
    assert [bill(name).cost for name in ("acme-1", "acme-big-1")] == [0.003, 0.005]
    assert [bill("llama3:8b", host).cost for host in ("ollama", "groq")] == [0, None]


def test_a_missing_rate_is_flagged():
    tracekit.set_price("acme", input=1)
    assert bill("acme", usage=Usage(10)).price.uncertain is None
    assert "output_tokens" in bill("acme").price.uncertain
    assert "cache_read_tokens" in bill("acme", usage=Usage(10, 0, 5)).price.uncertain


def test_aliases_chain_and_may_loop():
    for name, model in [("a", "b"), ("b", "gpt-4o"), ("x", "y"), ("y", "x")]:
        tracekit.set_alias(name, model)
    assert [bill("a").cost, bill("x").cost] == [0.0075, None]


@pytest.mark.parametrize(
    "rates",
    [{}, {"input": -1}, {"input": float("nan")}, {"input": True}, {"input": 1, "free": True}],
)
def test_bad_rates_are_refused(rates):
    with pytest.raises(ValueError, match="The price of 'acme'"):
        tracekit.set_price("acme", **rates)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_fork_while_the_table_loads(tmp_path):
    source = """
        import os, signal, tracekit
        from tracekit.cost.billing import warm_up

        warm_up()
        child = os.fork()
        signal.alarm(60)
        with tracekit.track_usage() as usage, tracekit.span("call", kind="llm") as span:
            span.model, span.usage = "gpt-4o", tracekit.Usage(1000, 500)
        os.write(1, f"{usage.total_cost} ".encode())
        if child:
            os.wait()
    """
    assert run_python(tmp_path, source).stdout.split() == ["0.0075", "0.0075"]


def test_a_call_is_priced_at_exit_though_nothing_was_loaded(tmp_path):
    source = """
        import atexit, sys, tracekit

        class Keeper(tracekit.Handler):
            def on_span_end(self, span):
                atexit.register(lambda: print(span.cost))

        with tracekit.use_handlers(Keeper()), tracekit.span("call", kind="llm") as span:
            span.model, span.usage = "gpt-4o", tracekit.Usage(1000, 500)
        print("tracekit.cost.pricing" in sys.modules)
    """
    assert run_python(tmp_path, source).stdout.split() == ["False", "0.0075"]


def test_searches_without_any_rate_make_the_price_uncertain():
    tracekit.set_price("acme", input=1, output=2)
    tracekit.set_price("local", free=True)
    searched = Usage(1000, 500, details={"web_searches": 3})
    assert "web_searches" in bill("acme", usage=searched).price.uncertain
    assert bill("local", usage=searched).price.uncertain is None


@pytest.mark.parametrize(
    ("target", "cost"), [("gpt-4o-2024-05-13", 0.0125), ("gpt-4o-mini", 0.00045)]
)
def test_a_deployments_alias_leaves_the_model_of_that_name_alone(target, cost):
    tracekit.set_alias("gpt-4o", target)
    assert bill("gpt-4o", "azure", request_model="gpt-4o", deployment="gpt-4o").cost == cost
    assert bill("gpt-4o-2024-08-06", "openai", request_model="gpt-4o").cost == 0.0075


def test_a_deployments_price_holds_when_its_name_starts_the_models():
    tracekit.set_price("gpt", input=1, output=2)
    tracekit.set_price("gpt-4o-mini", input=2, output=4)
    assert bill("gpt-4o-2024-08-06", "azure", deployment="gpt").cost == 0.002
    assert bill("gpt-4o-mini-2024-07-18", "azure", deployment="gpt").cost == 0.004
