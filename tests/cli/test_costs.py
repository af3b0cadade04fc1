import csv
import io
import json
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

import tracekit
from tracekit.cli import main
from tracekit.demo.provider import Reply


def costs(*arguments, code=0):
    assert tracekit.flush(30)
    result = CliRunner().invoke(main, ["costs", *arguments])
    assert result.exit_code == code, result.output
    return result


def dollars(*arguments):
    report = json.loads(costs(*arguments, "--json").stdout)
    return {row["key"]: row["cost"] for row in report["groups"]}, report["total"]["cost"]


@pytest.fixture
def spend(provider, store_location):
    def spend(cents, prompt="hi", model="gpt-4o", **config):
        provider.script(Reply(input_tokens=4000 * cents, output_tokens=0))  # $2.50 a million
        provider.chat_model(model).invoke(prompt, config)

    return spend


@pytest.fixture
def four_traces(spend):
    for cents, user, tags in [(1, "A", ["x", "y"]), (2, "A", ["x"]), (4, "B", []), (1, None, [])]:
        labels = {"user": user, "session": user, "project": user, "tags": tags}
        with tracekit.tracing(**labels, metadata={"team": user}):
            spend(cents, f"spend {cents} cents")


@pytest.mark.usefixtures("four_traces")
def test_every_grouping_sums_to_the_total():
    for by in ("user", "session", "meta.team"):
        assert dollars("--by", by) == ({"B": 0.04, "A": 0.03, None: 0.01}, 0.08)
    assert dollars("--by", "project") == ({"B": 0.04, "A": 0.03, "default": 0.01}, 0.08)
    assert dollars("--by", "tag") == ({None: 0.05, "x": 0.03, "y": 0.01}, 0.08)
    assert dollars() == ({"gpt-4o": 0.08}, 0.08)
    assert dollars("--by", "user", "tag:x", '"spend 1"') == ({"A": 0.01}, 0.01)
    assert costs("--by", "user").stdout.splitlines() == [
        "User          Calls   Input  Cached  Output  Reasoning  Cost",
        "B                 1  16,000       0       0          0  $0.04",
        "A                 2  12,000       0       0          0  $0.03",
        "(unassigned)      1   4,000       0       0          0  $0.01",
        "Total             4  32,000       0       0          0  $0.08",
    ]


def test_days_are_in_utc_and_in_order():
    times = [datetime(2025, 3, 2, 0, 1, tzinfo=UTC), datetime(2025, 3, 1, 23, 59, tzinfo=UTC)]
    tracekit.Store().add(
        tracekit.Span(
            id="1" * 16,
            trace_id=str(n) * 32,
            name="call",
            kind="llm",
            status="ok",
            start=time,
            end=time,
            cost=3 - n,
        )
        for n, time in enumerate(times, 1)
    )

    assert list(dollars("--by", "day")[0].items()) == [("2025-03-01", 1), ("2025-03-02", 2)]


def test_calls_of_one_trace_go_to_their_own_metadata(spend):
    with tracekit.tracing(), tracekit.span("request"):
        spend(1, metadata={"feature": "search"})
        with tracekit.span("step", metadata={"feature": "summary"}):
            spend(2)
        spend(4)

    assert dollars("--by", "meta.feature") == ({None: 0.04, "summary": 0.02, "search": 0.01}, 0.07)


def test_csv_cells_stay_text_and_unknown_is_not_zero(spend):
    for user, model in [("=1+1;=2", "gpt-4o"), (' @x,"y"\x1b', "house-model")]:
        with tracekit.tracing(user=user):
            spend(1, model=model)

    rows = csv.DictReader(io.StringIO(costs("--by", "user", "--csv").stdout))
    assert [(row["user"], row["cost"], row["unpriced_calls"]) for row in rows] == [
        ("'=1+1;=2", "0.01", "0"),
        ('\' @x,"y"\\x1b', "", "1"),
    ]


def test_repricing_fills_in_unknown_prices_and_leaves_known_ones(spend):
    with tracekit.tracing(), tracekit.span("request"):
        spend(1, model="house-model")
        spend(1)
    assert "house-model: no price is known for 1 call." in costs().stdout
    tracekit.set_price("house-model", input=5, output=5)
    tracekit.set_price("gpt-4o", input=100, output=100)

    assert "Repriced 1 call." in costs("--reprice").stderr
    assert "Repriced 0 calls." in costs("--reprice").stderr
    (trace,) = tracekit.Store().traces()
    assert (trace.cost, trace.unpriced_calls) == (0.03, 0)
    assert trace.spans[1].input[0]["parts"][0]["content"] == "hi"


@pytest.mark.usefixtures("four_traces")
def test_an_unknown_grouping_is_named():
    assert "Cannot group by 'colour'. Use one of model," in costs("--by", "colour", code=1).stderr
