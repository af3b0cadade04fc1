"""Stream an agent's answer into a web chat. Run this and open http://127.0.0.1:5050.

It uses OPENAI_API_KEY if that is set, and scripted replies if not.
"""

import json
import os
import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

from flask import Flask, Response, request, send_file
from langchain_classic.agents import AgentExecutor, create_react_agent
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

import tracekit
from tracekit.demo.provider import Reply, ScriptedProvider

# A ReAct agent announces its answer, so `final_only` can pass each word on as it comes.
# A tool-calling agent's text is known to be the answer only once its run has ended.
INSTRUCTIONS = """You are a helpful assistant with these tools:
{tools}

To use one, write a "Thought:" line, an "Action:" line with one of {tool_names}, and an
"Action Input:" line. To reply to the user, write "Final Answer:" and then the reply."""
PROMPT = ChatPromptTemplate(
    [
        ("system", INSTRUCTIONS),
        ("placeholder", "{history}"),
        ("user", "{input}\n\n{agent_scratchpad}"),
    ]
)


@tool
def clock(layout: str) -> str:
    """Give the local date and time in a strftime layout, such as %H:%M."""
    return datetime.now().strftime(layout)


def scripted_reply(asked):
    observed = re.search("Observation: (.*)", asked.body["messages"][-1]["content"])
    if not observed:
        return "Thought: I need the time.\nAction: clock\nAction Input: %A, %H:%M"
    answer = f"It is {observed[1]}. My replies are scripted: set OPENAI_API_KEY for real ones."
    return Reply(f"I have the time.\nFinal Answer: {answer}", chunk_delay=0.04)


def choose_model():
    if os.environ.get("OPENAI_API_KEY"):
        return ChatOpenAI(model="gpt-4o-mini", streaming=True, stream_usage=True)
    print("OPENAI_API_KEY is not set, so the model's replies are scripted.")
    provider = ScriptedProvider()
    provider.responder = scripted_reply
    return provider.chat_model("gpt-4o-mini", streaming=True)


def create_app(model):
    app = Flask(__name__)
    agent = AgentExecutor(
        agent=create_react_agent(model, [clock], PROMPT),
        tools=[clock],
        handle_parsing_errors=True,
        name="web_chat",
    )
    histories = defaultdict(list)
    workers = ThreadPoolExecutor()

    def answer(conversation, message, stream):
        history = histories[conversation]
        with tracekit.tracing(session=conversation):
            result = agent.invoke({"input": message, "history": history}, {"callbacks": [stream]})
        history += [("user", message), ("assistant", f"Final Answer: {result['output']}")]

    @app.get("/")
    def page():
        return send_file(Path(__file__).with_suffix(".html"))

    @app.post("/chat/<conversation>")
    def chat(conversation):
        message = request.json.get("message") if isinstance(request.json, dict) else None
        if not isinstance(message, str) or not message.strip():
            return {"error": 'Send {"message": "your text"}.'}, 400

        stream = tracekit.StreamHandler(final_only=True)
        run = workers.submit(answer, conversation, message, stream)
        run.add_done_callback(lambda _: stream.close())  # in case the agent never starts

        def lines():
            for text in stream:  # ends when the run ends or fails
                yield json.dumps({"text": text}) + "\n"
            if run.exception():
                yield json.dumps({"error": "The agent failed. `tracekit ui` shows why."}) + "\n"

        return Response(lines(), mimetype="application/x-ndjson")

    return app


if __name__ == "__main__":
    create_app(choose_model()).run(port=5050)
