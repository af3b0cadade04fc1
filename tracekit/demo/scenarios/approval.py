"""An agent that pauses until a person approves a large refund, and then goes on."""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from tracekit.demo import shop
from tracekit.demo.provider import Reply
from tracekit.demo.stage import Stage
from tracekit.handlers.trace import tracing

QUESTION = "I sent back the backpack from order A-0977. Can I have my refund?"


def run(stage: Stage) -> None:
    model = stage.model(
        "gpt-4.1",
        Reply(tool_calls=[("get_order", {"order_id": "A-0977"})]),
        Reply(tool_calls=[("issue_refund", {"order_id": "A-0977", "amount": 259})]),
        "Your refund of $259 is approved. It will reach your card within five working days.",
    )
    agent = create_agent(
        model,
        [shop.get_order, shop.issue_refund],
        system_prompt=f"You handle refunds. {shop.HELP_CENTRE['refunds']}",
        middleware=[HumanInTheLoopMiddleware({"issue_refund": True})],
        checkpointer=InMemorySaver(),
        name="refund_agent",
    )
    # The thread's id becomes the session, which joins the pause to its resumption.
    thread: RunnableConfig = {"configurable": {"thread_id": "refund-A-0977"}}
    with tracing(project="support", user="customer-158", tags=["needs-approval"]):
        agent.invoke({"messages": [{"role": "user", "content": QUESTION}]}, thread)
        agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), thread)
