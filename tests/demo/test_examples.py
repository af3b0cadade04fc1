import json
import runpy
from pathlib import Path

import pytest

import tracekit
from tracekit.demo.provider import Reply

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def web_chat():
    return runpy.run_path(str(EXAMPLES / "web_chat.py"))


@pytest.fixture
def browser(web_chat, provider):
    return web_chat["create_app"](provider.chat_model(streaming=True)).test_client()


def say(browser, message, conversation="a"):
    response = browser.post(f"/chat/{conversation}", json={"message": message})
    return [json.loads(line) for line in response.text.splitlines()]


def stored_traces():
    assert tracekit.flush()
    return tracekit.Store().traces()


def test_the_quickstart_records_a_priced_trace_without_a_key(capsys):
    runpy.run_path(str(EXAMPLES / "quickstart.py"))["provider"].close()
    [trace] = stored_traces()
    assert "scripted" in capsys.readouterr().out
    assert (trace.name, trace.question) == ("weather_agent", "Do I need an umbrella in Lisbon?")
    assert trace.cost > 0


def test_the_chat_streams_the_answer_but_not_the_work(web_chat, browser, provider):
    provider.responder = web_chat["scripted_reply"]
    pieces = [line["text"] for line in say(browser, "What time is it?")]
    [trace] = stored_traces()
    assert len(pieces) > 1
    assert "".join(pieces) == trace.answer
    assert trace.answer.startswith("It is ")


def test_the_first_word_arrives_while_the_model_is_still_writing(browser, provider):
    provider.script(Reply(chunks=["Final Answer: One", *[" more"] * 200], chunk_delay=1))
    response = browser.post("/chat/a", json={"message": "Count"})
    assert json.loads(next(response.iter_encoded())) == {"text": "One"}
    provider.close()
    response.get_data()  # lets the run end


def test_the_chat_remembers_each_conversation_apart(browser, provider):
    provider.responder = lambda request: "Final Answer: ok"
    for message, conversation in [("one", "a"), ("two", "b"), ("three", "a")]:
        say(browser, message, conversation)
    said = [message["content"].strip() for message in provider.requests[-1].body["messages"][1:]]
    assert said == ["one", "Final Answer: ok", "three"]
    assert sorted(trace.session for trace in stored_traces()) == ["a", "a", "b"]


def test_the_chat_ends_with_an_error_when_the_agent_fails(browser, provider):
    provider.script(Reply(status=500))
    assert [list(line) for line in say(browser, "Hi")] == [["error"]]
    assert [trace.status for trace in stored_traces()] == ["error"]


def test_the_chat_serves_its_page_and_refuses_an_empty_message(browser):
    with browser.get("/") as page:
        assert "<form>" in page.text
    assert browser.post("/chat/a", json={"message": " "}).status_code == 400
