"""Runs that give the right answer, but take more time or money than they need."""

import time
from datetime import UTC, datetime
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import ModelRequest, dynamic_prompt
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import tool

from tracekit.demo import shop
from tracekit.demo.provider import Reply
from tracekit.demo.scenarios.tool_calling import SYSTEM_PROMPT
from tracekit.demo.stage import Stage
from tracekit.handlers.trace import tracing


@tool
def list_orders(month: str) -> str:
    """Every order of a month, as CSV."""
    time.sleep(0.25)
    products = ("Pocket stove", "Ridgeline 2 tent", "Pocket stove", "Ember 20 sleeping bag")
    rows = (f"A-{1100 + n},{month}-{n // 14 + 1:02},{products[n % 4]},shipped" for n in range(400))
    return "\n".join(["order,date,product,status", *rows])


@dynamic_prompt
def prompt_with_the_time(request: ModelRequest[Any]) -> str:
    return f"The time is {datetime.now(UTC).isoformat()}.\n\n{SYSTEM_PROMPT}"


def context_growth(stage: Stage) -> None:
    model = stage.model(
        "gpt-4.1",
        Reply(tool_calls=[("list_orders", {"month": "2025-09"})]),
        Reply(tool_calls=[("check_stock", {"product": "Pocket stove"})]),
        Reply(
            tool_calls=[("check_stock", {"product": "Ridgeline 2 tent"})], cache_read_tokens=4352
        ),
        Reply(
            "Neither will last a month: we sold 200 Pocket stoves and have 31, and sold 100 "
            "Ridgeline 2 tents and have 14.",
            cache_read_tokens=4352,
        ),
    )
    agent = create_agent(model, [list_orders, shop.check_stock], name="sales_report")
    question = "At September 2025's pace, will our stoves and tents last another month?"
    with tracing(project="purchasing", user="buyer-2", tags=["weekly-review"]):
        agent.invoke({"messages": [{"role": "user", "content": question}]})


def cache_miss(stage: Stage) -> None:
    model = stage.model(
        "gpt-4.1",
        Reply(tool_calls=[("get_order", {"order_id": "A-1042"})]),
        Reply(tool_calls=[("track_parcel", {"tracking_number": "PX48213377"})]),
        "It has already shipped, so only the carrier can change the address. It is in Reno now, "
        "and its tracking number is PX48213377.",
    )
    agent = create_agent(
        model,
        [shop.get_order, shop.track_parcel],
        middleware=[prompt_with_the_time],
        name="order_changes_agent",
    )
    question = "Can order A-1042 go to my office instead?"
    with tracing(project="support", user="customer-311", tags=["web"]):
        agent.invoke({"messages": [{"role": "user", "content": question}]})


def retry_storm(stage: Stage) -> None:
    limited = Reply("Rate limit reached for gpt-4o-mini on tokens per minute.", status=429)
    model = stage.model("gpt-4o-mini", *[limited] * 3, "warranty")
    patient = model.with_retry(
        stop_after_attempt=5, exponential_jitter_params={"initial": 0.1, "jitter": 0.05}
    )
    prompt = ChatPromptTemplate(
        [("system", "Label the ticket: delivery, refund or warranty."), ("user", "{ticket}")]
    )
    chain = prompt | patient | StrOutputParser()
    with tracing(project="support", tags=["batch"]):
        chain.invoke({"ticket": "The zip on my tent has split."}, {"run_name": "ticket_triage"})
