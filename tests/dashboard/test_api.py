import json
import re
from pathlib import Path

import pytest

from tests.dashboard.samples import agent_run, make_span, span_id, trace_id
from tracekit.model.codec import encode_trace
from tracekit_dashboard import create_app

TRACE = f"/api/traces/{trace_id(1)}"


@pytest.fixture(autouse=True)
def _traces(store):
    store.add(agent_run())
    store.add(make_span(trace=n, session="a/../b", project=f"p{n}", input="x\ny") for n in (2, 3))


def test_the_routes_are_those_documented(app):
    manual = (Path(__file__).parents[2] / "docs" / "api.md").read_text(encoding="utf-8")
    routes = {
        method + " " + re.sub(r"<(?:\w+:)?(\w+)>", lambda name: name[1].upper(), rule.rule)
        for rule in app.url_map.iter_rules()
        for method in rule.methods - {"HEAD", "OPTIONS"}
        if rule.rule.startswith("/api")
    }
    assert routes == set(re.findall(r"^\| `([A-Z]+ /api/\S+)`", manual, re.MULTILINE))


def test_traces_and_spans_are_as_exported(client, store):
    exported = json.loads(encode_trace(store.trace(trace_id(1))))
    assert client.get("/api/traces/0001").json == exported
    assert client.get(f"{TRACE}/spans/{span_id(3)}").json == exported.pop("spans")[2]
    assert client.get("/api/traces?q=köln").json == {"traces": [exported], "next_cursor": None}


def test_lists_are_sorted_and_paged(client):
    first = client.get("/api/traces?sort=start&limit=2").json
    second = client.get(f"/api/traces?sort=start&limit=2&cursor={first['next_cursor']}").json
    assert [t["id"] for t in first["traces"] + second["traces"]] == [*map(trace_id, (1, 2, 3))]
    assert second["next_cursor"] is None
    names = [project["name"] for project in client.get("/api/projects").json["projects"]]
    assert names == ["default", "p2", "p3"]


def test_sessions(client):
    [listed] = client.get("/api/sessions?q=project:p2").json["sessions"]
    one = client.get("/api/session?id=a/../b&project=p2").json
    assert [(t["id"], t["question"]) for t in one.pop("traces")] == [(trace_id(2), "x\ny")]
    assert one == {**listed, "next_cursor": None}
    assert (listed["start"], listed["trace_count"]) == ("2025-03-04T12:02:00Z", 1)


def test_scoring_and_deleting(client):
    for value, kept in [(True, [1]), (0.25, [0.25]), (None, [])]:
        assert client.post(f"{TRACE}/scores", json={"name": "n", "value": value}).status_code == 204
        assert [score["value"] for score in client.get(TRACE).json["scores"]] == kept
    assert client.delete(TRACE, headers={"Origin": "http://other.test"}).status_code == 403
    assert [client.delete(TRACE).status_code for _ in range(2)] == [204, 404]
    assert len(client.get("/api/traces").json["traces"]) == 2


def test_errors_are_json_and_name_the_cause(client):
    score = f"POST {TRACE}/scores"
    for request, body, status, cause in [
        ("GET /api", None, 404, "no route"),
        ("GET /api/nothing", None, 404, "/api/nothing"),
        ("GET /api/traces/ffff", None, 404, "ffff"),
        ("GET /api/traces/000", None, 400, "Several traces"),
        (f"GET {TRACE}/spans/ff", None, 404, "no span"),
        ("PUT /api/traces", None, 405, "GET"),
        ("GET /api/traces?limit=0", None, 400, "limit"),
        ("GET /api/traces?limit=ten", None, 400, "limit"),
        ("GET /api/traces?query=x", None, 400, "takes q,"),
        ("GET /api/traces?q=a&q=b", None, 400, "more than once"),
        ("GET /api/traces?sort=size", None, 400, "size"),
        ("GET /api/traces?q=status:eror", None, 400, "eror"),
        ("GET /api/sessions?cursor=x", None, 400, "cursor"),
        ("GET /api/session", None, 400, "`id`"),
        ("GET /api/session?id=c", None, 404, "'c'"),
        ("GET /api/session?id=a/../b", None, 400, "project"),
        ("DELETE /api/traces/0001", None, 400, "32 digits"),
        (score, None, 415, "application/json"),
        (score, [], 400, "object"),
        (score, {"name": "n"}, 400, "value"),
        (score, {"name": " ", "value": 1}, 400, "name"),
        (score, {"name": "n", "value": float("nan")}, 400, "malformed"),
        (score, {"name": "n", "value": 1, "comment": "x" * 100_000}, 413, "limit"),
        ("POST /api/traces/ffff/scores", {"name": "n", "value": 1}, 404, "ffff"),
    ]:
        method, path = request.split()
        response = client.open(path, method=method, **({} if body is None else {"json": body}))
        assert response.status_code == status, request
        assert cause in response.json["error"], request
    assert "GET" in client.put("/api/traces").allow


def test_a_missing_token_is_a_json_error(store, monkeypatch):
    monkeypatch.setenv("TRACEKIT_VIEWER_TOKEN", "v" * 40)
    response = create_app(store).test_client().get("/api/traces")
    assert (response.status_code, response.www_authenticate.type) == (401, "bearer")
    assert "TRACEKIT_VIEWER_TOKEN" in response.json["error"]
