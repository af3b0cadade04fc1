"""Runs agents on a small open model, and prints each run with its findings for a reader to judge.

Needs `pip install langchain langchain-classic langchain-huggingface transformers torch`, and a few
minutes of one core. The first run downloads about 270 MB. The traces go to the default store.
"""

import re
from contextlib import suppress
from uuid import uuid4

import torch
from langchain.agents import create_agent
from langchain.agents.middleware import ModelCallLimitMiddleware, wrap_model_call
from langchain_classic.agents import AgentExecutor, create_react_agent
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.prompts import PromptTemplate
from langchain_core.tools import ToolException, tool
from langchain_huggingface import ChatHuggingFace, HuggingFacePipeline
from langgraph.checkpoint.memory import InMemorySaver

import tracekit
from tracekit.model.preview import answer_text

MOST_TOKENS, MOST_STEPS = 28, 3
CAPITALS = {"France": "Paris", "Japan": "Tokyo", "Peru": "Lima", "Kenya": "Nairobi"}
WEATHER = {"Paris": "rainy", "Tokyo": "sunny", "Lima": "cloudy", "Oslo": "snowy"}
QUESTIONS = [
    "What is the capital of Japan?",
    "What is the weather in Lima?",
    "What is the capital of Atlantis?",
    "What is the square of 12?",
    "What is the square of a dozen?",
    "What is the population of Kenya?",
    "Write a long poem about the sea.",
]
CHAT = ["My name is Ada and I live in Paris.", "What is the weather in Paris?", "What is my name?"]
REACT = PromptTemplate.from_template("""\
Answer with these tools ({tool_names}):
{tools}

Question: What is the capital of France?
Action: capital
Action Input: France
Observation: Paris
Thought: Final Answer: Paris

Question: What is the weather in Oslo?
Action: weather
Action Input: Oslo
Observation: snowy
Thought: Final Answer: snowy

Question: {input}
{agent_scratchpad}""")
EXAMPLES = [
    SystemMessage("Call capital(country), weather(city) or square(number), then answer."),
    HumanMessage("What is the capital of France?"),
    AIMessage("capital(France)"),
    HumanMessage("Result: Paris"),
    AIMessage("It is Paris."),
    HumanMessage("What is the weather in Oslo?"),
    AIMessage("weather(Oslo)"),
    HumanMessage("Result: snowy"),
    AIMessage("It is snowy."),
]


def look_up(table, key):
    if key.strip() not in table:
        raise ToolException(f"Nothing is known about {key}.")
    return table[key.strip()]


@tool
def capital(country: str) -> str:
    """A country's capital."""
    return look_up(CAPITALS, country)


@tool
def weather(city: str) -> str:
    """A city's weather."""
    return look_up(WEATHER, city)


@tool
def square(number: int) -> int:
    """A number times itself."""
    return number * number


TOOLS = [t.model_copy(update={"handle_tool_error": True}) for t in (capital, weather, square)]


@wrap_model_call
def calls_in_text(request, handler):
    """The model has no format for tool calls, so `name(argument)` in a reply is taken as one."""
    turns = [
        HumanMessage(f"Result: {m.text}") if m.type == "tool" else m.__class__(m.text)
        for m in request.messages
    ]
    reply = handler(request.override(messages=EXAMPLES + turns, tools=[])).result[-1]
    if call := re.match(r"\s*(\w+)\((.*?)\)", reply.text):
        key = next((next(iter(t.args)) for t in TOOLS if t.name == call[1]), "input")
        asked = {"name": call[1], "args": {key: call[2]}, "id": uuid4().hex}
        return AIMessage(call[0], tool_calls=[asked])
    return reply


def ask(work, session=None):
    with tracekit.tracing(project="open-model", session=session) as run, suppress(Exception):
        work()
    tracekit.flush()
    trace = tracekit.Store().trace(run.traces[-1].id)
    print(f"\n{trace.id[:8]} {trace.name} {trace.status}: {trace.question}")
    for span in trace.spans:
        if span.kind == "llm":
            print(f"  model: {answer_text(span.output)!r}")
        elif span.kind == "tool":
            print(f"  {span.name}({span.input!r}) {span.status}: {span.output!r}")
    print(f"  answer: {trace.answer!r}")
    for finding in trace.findings:
        print(f"  ! {finding.kind}: {finding.message}")


def main():
    torch.set_num_threads(1)
    llm = HuggingFacePipeline.from_model_id(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        task="text-generation",
        model_kwargs={"dtype": torch.float32},
        pipeline_kwargs={
            "max_new_tokens": MOST_TOKENS,
            "do_sample": False,
            "return_full_text": False,
        },
    )
    stops = {"stop_strings": ["\nObservation", "\n\n"], "tokenizer": llm.pipeline.tokenizer}
    # Unlike a provider, the pipeline leaves the stop string in the reply.
    stopping = llm.bind(pipeline_kwargs=stops) | (lambda text: text.removesuffix("\nObservation"))
    react = AgentExecutor(
        agent=create_react_agent(stopping, TOOLS, REACT, stop_sequence=False),
        tools=TOOLS,
        max_iterations=MOST_STEPS,
        handle_parsing_errors=True,
        stream_runnable=False,
    )
    graph = create_agent(
        ChatHuggingFace(llm=llm),
        TOOLS,
        middleware=[calls_in_text, ModelCallLimitMiddleware(run_limit=MOST_STEPS)],
        checkpointer=InMemorySaver(),
        name="tool_caller",
    )

    def ask_both(question, thread, session=None):
        ask(lambda: react.invoke({"input": question}), session and f"{session}-react")
        config = {"configurable": {"thread_id": thread}}
        ask(lambda: graph.invoke({"messages": [("user", question)]}, config))

    for question in QUESTIONS:
        ask_both(question, uuid4().hex)
    chat = uuid4().hex
    for question in CHAT:  # only the graph remembers
        ask_both(question, chat, session=chat)


if __name__ == "__main__":
    main()
