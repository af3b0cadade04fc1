"""Stream an agent's answer into a web chat. Run this and open http://127.0.0.1:5050.

It uses OPENAI_API_KEY if that is set, and scripted replies if not.
"""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

from flask import Flask, Response, request, send_file
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver

import tracekit
from tracekit.demo.provider import Reply, ScriptedProvider


def current_time() -> str:
    """Give the local day and time."""
    return f"{datetime.now():%A, %H:%M}"


def scripted_reply(asked):
    last = asked.body["messages"][-1]
    if last["role"] != "tool":
        return Reply("Let me look at the clock.", tool_calls=[("current_time", {})])
    answer = f"It is {last['content']}. My replies are scripted: set OPENAI_API_KEY for real ones."
    return Reply(answer, chunk_delay=0.04)


def choose_model():
    if os.environ.get("OPENAI_API_KEY"):
        return ChatOpenAI(model="gpt-4o-mini", streaming=True, stream_usage=True)
    print("OPENAI_API_KEY is not set, so the model's replies are scripted.")
    provider = ScriptedProvider()
    provider.responder = scripted_reply
    return provider.chat_model("gpt-4o-mini", streaming=True)


def create_app(model):
    app = Flask(__name__)
    agent = create_agent(model, [current_time], checkpointer=InMemorySaver(), name="web_chat")
    workers = ThreadPoolExecutor()

    @app.get("/")
    def page():
        return send_file(Path(__file__).with_suffix(".html"))

    @app.post("/chat/<conversation>")
    def chat(conversation):
        message = request.json.get("message") if isinstance(request.json, dict) else None
        if not isinstance(message, str) or not message.strip():
            return {"error": 'Send {"message": "your text"}.'}, 400

        stream = tracekit.StreamHandler(final_only=True)
        run = workers.submit(
            agent.invoke,
            {"messages": [{"role": "user", "content": message}]},
            {
                "callbacks": [stream, tracekit.TraceHandler()],
                "configurable": {"thread_id": conversation},
            },
        )

        def lines():
            for text in stream:  # ends when the run ends or fails
                yield json.dumps({"text": text}) + "\n"
            if run.exception():
                yield json.dumps({"error": "The agent failed. `tracekit ui` shows why."}) + "\n"

        return Response(lines(), mimetype="application/x-ndjson")

    return app


if __name__ == "__main__":
    create_app(choose_model()).run(port=5050)
