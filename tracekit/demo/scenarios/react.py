"""A classic ReAct agent, which reasons and picks its tools in plain text."""

import math

from langchain_classic.agents import AgentExecutor, create_react_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.prompts import PromptTemplate
from langchain_core.tools import tool

from tracekit.demo import shop
from tracekit.demo.stage import Stage
from tracekit.handlers.trace import tracing

PROMPT = PromptTemplate.from_template("""\
You prepare quotes for an outdoor shop, with these tools:

{tools}

Work in steps, each written as:

Thought: what you need next
Action: one of {tool_names}
Action Input: the tool's input
Observation: the tool's result

When you know enough, write a last thought and then "Final Answer:" with the quote.

Question: {input}
Thought: {agent_scratchpad}""")


@tool
def multiply(factors: str) -> str:
    """Multiply numbers, written like 3 * 4.5."""
    return f"{math.prod(map(float, factors.split('*'))):.2f}"


def quote_agent(model: BaseChatModel) -> AgentExecutor:
    tools = [shop.check_stock, multiply]
    agent = create_react_agent(model, tools, PROMPT)
    return AgentExecutor(agent=agent, tools=tools, name="quote_agent")


def run(stage: Stage) -> None:
    model = stage.model(
        "gpt-4o",
        "I need the tent's price and stock.\nAction: check_stock\nAction Input: Ridgeline 2 tent",
        "There are enough, at $309. Now the discount.\n"
        "Action: multiply\nAction Input: 8 * 309 * 0.85",
        "I have the total.\nFinal Answer: Eight Ridgeline 2 tents come to $2,101.20 with the "
        "15% club discount. We have 14 in stock.",
        streaming=True,
    )
    question = "What would eight Ridgeline 2 tents cost our hiking club, with the 15% discount?"
    with tracing(project="sales", user="customer-87", tags=["email"]):
        quote_agent(model).invoke({"input": question})
