"""Trace an agent by adding one handler. Run this, then `tracekit ui`."""

import os

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

import tracekit
from tracekit.demo.provider import Reply, ScriptedProvider


def get_weather(city: str) -> str:
    """Give today's weather in a city."""
    return f"Light rain in {city}, 14°C."


if os.environ.get("OPENAI_API_KEY"):
    model = ChatOpenAI(model="gpt-4o-mini")
else:
    print("OPENAI_API_KEY is not set, so the model's replies are scripted.")
    provider = ScriptedProvider()
    provider.script(
        Reply(tool_calls=[("get_weather", {"city": "Lisbon"})]),
        "Yes, take one: there is light rain in Lisbon today.",
    )
    model = provider.chat_model("gpt-4o-mini")

agent = create_agent(model, [get_weather], name="weather_agent")
result = agent.invoke(
    {"messages": [{"role": "user", "content": "Do I need an umbrella in Lisbon?"}]},
    config={"callbacks": [tracekit.TraceHandler()]},
)
print(result["messages"][-1].text)
print("See the trace with `tracekit ui`, or list it with `tracekit ls`.")
