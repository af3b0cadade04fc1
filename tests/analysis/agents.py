"""The same scripted behaviour through each sort of agent."""

import contextlib
import json

import pytest
from langchain.agents import create_agent
from langchain_classic.agents import AgentExecutor, create_react_agent, create_tool_calling_agent
from langchain_core.prompts import ChatPromptTemplate, PromptTemplate
from langchain_core.tools import StructuredTool

import tracekit
from tracekit.demo.provider import Reply

every_agent = pytest.mark.parametrize("sort", ["graph", "tool_calling", "react"])


def findings_of(work, *expected_errors):
    with tracekit.tracing() as run, contextlib.suppress(*expected_errors):
        work()
    return run.traces[-1].findings


def kinds(findings):
    return [finding.kind for finding in findings]


def run_agent(provider, sort, functions, steps, *expected_errors, **options):
    """Each step is a tool's name and arguments, or a whole reply. An answer follows them."""
    tools = [StructuredTool.from_function(f, handle_tool_error=True) for f in functions]
    model = provider.chat_model("gpt-4o")
    for step in steps:
        if not isinstance(step, tuple):
            provider.script(step)
        elif sort == "react":
            provider.script(f"Action: {step[0]}\nAction Input: {next(iter(step[1].values()))}")
        else:
            provider.script(Reply(tool_calls=[(step[0], json.dumps(step[1]))]))
    provider.script("Final Answer: done")
    if sort == "graph":
        agent, question = create_agent(model, tools, **options), {"messages": [("user", "Help")]}
    else:
        if sort == "react":
            prompt = PromptTemplate.from_template("{tools}{tool_names}{input}{agent_scratchpad}")
            planner = create_react_agent(model, tools, prompt)
        else:
            chat = ChatPromptTemplate([("user", "{input}"), ("placeholder", "{agent_scratchpad}")])
            planner = create_tool_calling_agent(model, tools, chat)
        agent, question = AgentExecutor(agent=planner, tools=tools, **options), {"input": "Help"}
    return findings_of(lambda: agent.invoke(question), *expected_errors)
