"""A pair to compare: one agent before and after its prompt lost the place for the history."""

from langchain_classic.agents import AgentExecutor, create_tool_calling_agent
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.prompts import ChatPromptTemplate

from tracekit.demo import shop
from tracekit.demo.provider import Reply
from tracekit.demo.stage import Stage
from tracekit.handlers.trace import tracing

HISTORY = [
    HumanMessage("Hi, my name is Maya. I'm getting ready for a week on the coast trail."),
    AIMessage("Hello Maya! What do you still need for the trip?"),
]
QUESTION = "Is the Pocket stove in stock? If so, write me a pickup note in my name."


def run(stage: Stage) -> None:
    _ask(
        stage,
        "2.3",
        [("placeholder", "{chat_history}")],
        "Yes, the Pocket stove is in stock at $44. Pickup note: one Pocket stove for Maya.",
    )
    _ask(
        stage,
        "2.4",
        [],
        "Yes, the Pocket stove is in stock at $44. What name should I put on the pickup note?",
    )


def _ask(stage: Stage, release: str, history: list[tuple[str, str]], answer: str) -> None:
    look_up = Reply(tool_calls=[("check_stock", {"product": "Pocket stove"})])
    model = stage.model("gpt-4.1-mini", look_up, answer, streaming=True)
    prompt = ChatPromptTemplate(
        [
            ("system", "You help customers of an outdoor shop to collect gear in person."),
            *history,
            ("user", "{input}"),
            ("placeholder", "{agent_scratchpad}"),
        ]
    )
    planner = create_tool_calling_agent(model, [shop.check_stock], prompt)
    agent = AgentExecutor(agent=planner, tools=[shop.check_stock], name="pickup_assistant")
    with tracing(project="sales", user="customer-215", tags=["web"], metadata={"release": release}):
        agent.invoke({"input": QUESTION, "chat_history": HISTORY})
