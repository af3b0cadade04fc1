import pytest

import tracekit
from tests.cost.calls import bill

CLEAN = "model,input,output,free,alias_of\ncafé-4.1,2.5,1.875,,\nlocal,,,true,\nprod,,,,café-4.1\n"
GERMAN = CLEAN.replace(",", ";").replace("2.5", "2,5").replace("1.875", "1,875")
TOML = """
[prices]
"café-4.1" = { input = 2.5, output = 1.875 }
local = { free = true }
[aliases]
prod = "café-4.1"
"""
JSON = """[{"Model": "café-4.1", "input": "$2.50", "output": 1.875},
{"model": "local", "free": true}, {"model": "prod", "alias_of": "café-4.1"}]"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("csv", CLEAN),
        ("csv", GERMAN),
        ("CSV", "Our model prices, 2025\n\n" + GERMAN.upper().replace("\n", "\r\n;;;;\r\n")),
        ("tsv", CLEAN.replace(",", "\t").replace("2.5", " $2.50 ")),
        ("csv", CLEAN.replace("input", "Input price ($ per 1M tokens)")),
        ("toml", TOML),
        ("json", JSON),
    ],
    ids=["clean", "semicolons", "title", "tabs", "units", "toml", "json"],
)
def test_every_form_gives_the_same_prices(tmp_path, suffix, text, encoding):
    file = tmp_path / f"prices.{suffix}"
    file.write_bytes(text.encode(encoding))
    tracekit.load_prices(file)
    assert [bill(name).cost for name in ("café-4.1", "local", "prod")] == [0.0034375, 0, 0.0034375]


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        ("csv", "model;input\ngood;1\na;1,250", r"line 3 \('a'\): input '1,250' is ambiguous"),
        ("csv", "model;input\ngood;0,5\na;1.250", "line 3.*ambiguous"),
        ("csv", "model,input,output\ngood,1,2\na,1,5,2", "line 3: 4 cells under 3 headings"),
        ("csv", "model,input\ngood,1\nGood,2", "line 2 and line 3 differ"),
        ("csv", "model,input per hour\ngood,1", "line 1: 'input per hour'.*per million"),
        ("csv", "model;Input (€)\ngood;1", "line 1: .*US dollars.*€"),
        ("csv", "model,Input (¢/1M)\ngood,100", "US dollars.*¢"),
        ("csv", "Prices in EUR\nmodel,input\ngood,1", "US dollars.*EUR"),
        ("csv", "Per 1K characters\nmodel,input\ngood,1", "must be for tokens"),
        ("csv", "Per 1K tokens\nmodel,input per 1M\ngood,1", "different units"),
        ("csv", "model,input per 1K,output\ngood,1,2", "only some of the rates"),
        ("csv", "model,input,output,notes\ngood,2,5,8", "line 2: 2,5 is ambiguous"),
        ("csv", "model,input,output,cache_read\ngood,2,5,8", "line 2: 2,5 is ambiguous"),
        ("json", '{"good": {"input_token_cost": 2e-6}}', "looks like dollars per token"),
        ("json", '{"good": {"prompt": "0.000002"}}', "looks like dollars per token"),
        ("csv", "model,input\ngood,1\na,€2", "line 3.*must be a number"),
        ("csv", "model,input,currency\ngood,1,EUR", "US dollars"),
        ("csv", "good,1,2", "no row has the headings"),
        ("csv", "PK\x03\x04", "save it as CSV"),
        ("json", '{"good": {"input": 1}, "good": {"input": 2}}', "'good' appears twice"),
        ("json", '{"good": {"input": 1, "ouput": 2}}', "'good': 'ouput' is not one of"),
        ("json", '{"good":\n{"input": }}', "line 2: invalid JSON"),
        ("toml", "[good]\ninput = 1\n[gpt-4.1]\ninput = 1", "'gpt-4': put quotes"),
        ("toml", "", "empty"),
    ],
)
def test_a_bad_file_is_explained_and_adds_nothing(tmp_path, suffix, text, message):
    file = tmp_path / f"prices.{suffix}"
    file.write_text(text, encoding="utf-8")
    with pytest.raises(ValueError, match=message):
        tracekit.load_prices(file)
    assert bill("good").cost is None


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("csv", "Model,Input $/token,Output $/token\nacme,0.000002,8e-6"),
        ("csv", "model,input per 1K,Output ($ / 1000 tokens)\nacme,0.002,0.008"),
        ("csv", "Prices in USD per 1K tokens,,\nmodel,input,output\nacme,0.002,0.008"),
        ("csv", "Preise pro 1.000 Tokens\nmodel;input;output\nacme;0,002;0,008"),
        ("csv", "As of 12/2025, up to 200K tokens\nmodel,input $/MTok,output\nacme,2,8"),
        ("csv", "model,input,output,notes\nacme,2.0,8.0,2025\nTotal,2,8,"),
        ("json", '{"acme": {"input_cost_per_token": 2e-6, "outputCostPerToken": 8e-6}}'),
        ("toml", "# Dollars per thousand tokens\n[acme]\ninput = 0.002\noutput = 0.008"),
    ],
)
def test_a_stated_unit_is_converted(tmp_path, suffix, text):
    file = tmp_path / f"prices.{suffix}"
    file.write_text(text, encoding="utf-8")
    tracekit.load_prices(file)
    assert (bill("acme").cost, bill("total").cost) == (0.006, None)
