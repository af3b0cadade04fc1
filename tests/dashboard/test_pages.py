import html
import json
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.dashboard.samples import agent_run, make_span, span_id, trace_id
from tracekit.model.messages import text_message
from tracekit.model.span import Usage
from tracekit_dashboard import create_app

TRACE = f"/traces/{trace_id(1)}"


def words(response, status=200):
    """What a reader sees, with single spaces."""
    assert response.status_code == status
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def panel(client, number=1, **arguments):
    return client.get(
        f"/fragments{TRACE}/panel", query_string={"span": span_id(number), **arguments}
    )


def test_the_list_summarises_a_trace(store, client):
    store.add(agent_run())
    [finding] = store.trace(trace_id(1)).findings
    assert (
        f"forecaster gpt-4o Weather in Köln? I could not find out. {finding.message} tool error "
        "12:01:00 UTC 2025-03-04 4.00 s 2,320 2,200 in · 120 out $0.0067"
    ) in words(client.get("/"))


@pytest.mark.parametrize(
    ("calls", "shown"),
    [
        ([], "1.00 s – –"),
        ([(None, None)], "unknown 1 unpriced call"),
        ([(Usage(7, 3), None)], "10 7 in · 3 out 1 unpriced call"),
        ([(Usage(7, 3), 0.25), (Usage(1, 1), None)], "$0.25 + 1 unpriced call"),
        ([(Usage(7, 3, estimated=True), 0.00024)], "≈10 7 in · 3 out ≈$0.00024"),
    ],
)
def test_unknown_is_never_zero(store, client, calls, shown):
    spans = [
        make_span(number, parent=1, kind="llm", usage=usage, cost=cost)
        for number, (usage, cost) in enumerate(calls, 2)
    ]
    store.add([make_span(), *spans])
    assert shown in words(client.get("/"))
    assert not re.search(r"\$0\.00\b", words(client.get(TRACE)))


def test_the_lines_on_the_empty_page_record_a_trace(client):
    snippet = re.search(r'<pre id="first-trace">(.*?)</pre>', client.get("/").text, re.S)[1]
    code = html.unescape(re.sub(r"<[^>]*>", "", snippet))
    assert len(code.splitlines()) == 3
    assert "first set TRACEKIT_STORE" in words(client.get("/"))
    exec(code + "\nassert tracekit.flush(30)", {})
    assert "Anyone there? Your first trace." in words(client.get("/"))


def test_a_search_without_matches_is_not_an_empty_store(store, client):
    store.add(agent_run())
    assert "No traces match status:error" in words(client.get("/?q=status:error"))


def test_a_mistyped_query_or_cursor_gets_a_hint(store, client):
    store.add(agent_run())
    assert re.search(r"eror.* Show all traces", words(client.get("/?q=status:eror")))
    assert "Show all traces" in words(client.get("/?cursor=nonsense"))


def test_a_unique_prefix_opens_a_trace(store, client):
    store.add(agent_run(1) + agent_run(2))
    assert trace_id(2) in words(client.get("/traces/0002"))
    assert "Trace not found" in words(client.get("/traces/000"), 404)


@pytest.mark.parametrize(("path", "named"), [("/traces/beef", "beef"), ("/nowhere", "/nowhere")])
def test_not_found_names_what_was_asked_for(client, path, named):
    shown = words(client.get(path), 404)
    assert named in shown
    assert "All traces" in shown


def test_an_unknown_span_leaves_the_trace_readable(store, client):
    store.add(agent_run())
    shown = words(client.get(f"{TRACE}?span=beef"))
    assert "This trace has no span beef" in shown
    assert "ChatOpenAI" in shown


def test_errors_and_events(store, client):
    store.add(agent_run())
    assert 'TimeoutError No reply Stack trace File "weather.py", line 7' in words(panel(client, 3))
    assert "Events 1 agent action at 1.00 s n 1" in words(panel(client, 1))


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (0, "Input 0 Output"),
        (False, "Input false Output"),
        ("", 'Input "" Output'),
        ("a\x00b\u202ec", r"a\x00b\u202ec"),
        ({"items": 1, "get": [1, 2]}, "items 1 get [1, 2]"),
        ([["human", "Hi"], {"role": "ai", "content": "Yes"}], "Input human Hi ai Yes"),
        ([{"page_content": "Text", "metadata": {"page": 3}}], "Document Text page 3"),
        ({"page_content": "Text", "score": 0.5}, "score 0.5"),
        ({"role": "pilot", "parts": [], "rank": 2}, "rank 2"),
        ({"role": "car", "parts": [{"type": "text"}]}, "car type text"),
        ({"role": "car", "parts": [{"type": "tool_call", "km": 5}]}, "km 5"),
        (
            {"role": "user", "parts": [{"type": "media", "media_type": "image/png", "size": 2048}]},
            "image/png 2,048 bytes",
        ),
        ([text_message("user", f"turn {n}") for n in range(30)], "26 earlier messages"),
        ([{"n": n} for n in range(250)], "50 more items in the raw view"),
        pytest.param("x" * 1_000_000, "950,000 more characters in the raw view", id="huge"),
    ],
)
def test_values_are_readable_and_nothing_is_hidden(store, client, value, shown):
    store.add([make_span(input=value)])
    assert shown in words(panel(client))
    assert "step 1" in words(client.get("/"))


@pytest.mark.parametrize(
    ("response", "shown"),
    [('{"city": "Köln"}', "Result city Köln"), ('{"a": 1, "a": 2}', 'Result {"a": 1, "a": 2}')],
)
def test_a_json_result_becomes_fields_unless_that_loses_something(store, client, response, shown):
    part = {"type": "tool_call_response", "id": None, "response": response}
    store.add([make_span(input=[{"role": "tool", "parts": [part]}])])
    assert shown in words(panel(client))


def test_the_raw_view_is_the_exact_json(store, client):
    value = {"text": "<b>\x00\x7f\x85\u202e\r\n天気", "long": "y" * 60_000}
    store.add([make_span(input=value)])
    raw = re.search(r'<pre id="raw-span">(.*?)</pre>', panel(client, view="raw").text, re.S)[1]
    assert json.loads(html.unescape(raw))["input"] == value


_WORDS = st.sampled_from(
    ["role", "parts", "type", "content", "page_content", "metadata", "name", "size", "id", "user"]
)
_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | _WORDS | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_WORDS, inner, max_size=3),
    max_leaves=8,
)
_PARTS = st.fixed_dictionaries(
    {"type": st.sampled_from(["text", "reasoning", "tool_call", "tool_call_response", "media"])},
    optional=dict.fromkeys(["content", "name", "arguments", "response", "size", "id"], _VALUES),
)


@settings(
    derandomize=True,
    max_examples=60,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(value=_VALUES, parts=st.lists(_PARTS, max_size=3))
def test_any_value_renders(app, value, parts):
    span = make_span(input=value, output={"role": "user", "parts": parts})
    with app.test_request_context():
        shown = app.jinja_env.get_template("trace/panel.html").render(span=span)
    assert 'aria-label="Output"' in shown


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:1", "127.0.0.1:4318", "[::1]:4318"])
def test_loopback_hosts_are_served(client, host):
    assert client.get("/", headers={"Host": host}).status_code == 200


@pytest.mark.parametrize("host", ["example.test", "localhost.example.test", "127.0.0.1.test", "["])
def test_a_foreign_host_is_refused(client, host):
    assert "only to localhost" in words(client.get("/", headers={"Host": host}), 403)


def test_the_policy_allows_nothing_inline_or_remote(client):
    policy = client.get("/").headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none';")
    assert {rule.split(maxsplit=1)[1] for rule in policy.split(";")} == {"'none'", "'self'"}


def test_the_app_takes_a_location_or_the_default(store, store_path):
    store.add(agent_run())
    for app in (create_app(store_path), create_app(str(store_path)), create_app()):
        assert "forecaster" in words(app.test_client().get("/"))


def test_a_command_in_an_error_is_set_as_code(client):
    assert "<code>tracekit ls</code> lists them" in client.get("/traces/abcdef").text
