"""One small agent in each of LangChain's styles, with the replies that drive it."""

from langchain.agents import create_agent
from langchain_classic.agents import AgentExecutor, create_react_agent, create_tool_calling_agent
from langchain_core.prompts import ChatPromptTemplate, PromptTemplate
from langchain_core.tools import tool

from tracekit.demo.provider import Reply

QUESTION = {"input": "Oslo?", "messages": [("user", "Oslo?")]}
LOOK = Reply(
    "Let me look.", tool_calls=[("weather", {"city": "Oslo"})], input_tokens=1000, output_tokens=100
)
ANSWER = Reply("It is sunny.", input_tokens=2000, output_tokens=200)
REACT_LOOK = "I should look.\nAction: weather\nAction Input: Oslo"
REACT_ANSWER = "I know now.\nFinal Answer: It is sunny.\n"


@tool
def weather(city: str) -> str:
    """The weather in a city."""
    if city == "Mars":
        raise ValueError("no such city")
    return f"Sunny in {city}"


def graph_agent(model, tools=(weather,), **options):
    return create_agent(model, list(tools), name="forecaster", **options)


def classic_agent(model):
    prompt = ChatPromptTemplate([("user", "{input}"), ("placeholder", "{agent_scratchpad}")])
    agent = create_tool_calling_agent(model, [weather], prompt)
    return AgentExecutor(agent=agent, tools=[weather], name="forecaster")


def react_agent(model, **options):
    prompt = PromptTemplate.from_template(
        "Use {tool_names}: {tools}\nEnd with Final Answer:\nQuestion: {input}\n{agent_scratchpad}"
    )
    agent = create_react_agent(model, [weather], prompt)
    return AgentExecutor(agent=agent, tools=[weather], **options)
