"""Tells a framework's wiring from the steps that a person wrote or cares about."""

import re
from collections.abc import Sequence

from tracekit.model.span import Span

_WIRING = re.compile(
    r"(?:Runnable(?:Assign|Binding|Branch|Callable|Each|Generator|Lambda|Map|Parallel|Passthrough"
    r"|Pick|Sequence|WithFallbacks)|ChannelWrite|ChannelRead)(?:<.*>)?"
    r"|\w*(?:PromptTemplate|OutputParser|ToolsParser)|__start__|__end__"
)
#: The nodes of LangChain's ready-made agents. In any other graph, the user chose these names.
_AGENT_NODES = re.compile(
    r"model|agent|tools"
    r"|(?:HumanInTheLoop|ModelCallLimit|ToolCallLimit|PII|Summarization|TodoList)Middleware\b.*"
)


def plumbing_ids(spans: Sequence[Span]) -> set[str]:
    """The spans that a reader can do without, their children taking their place.

    Never among them: a root, a span with events or tokens of its own, or the one where a failure,
    a pause or a wait began.
    """
    by_id = {span.id: span for span in spans}
    passed_up = {(span.parent_id, *_outcome(span)) for span in spans if span.status != "ok"}
    return {
        span.id
        for span in spans
        if (parent := by_id.get(span.parent_id or ""))
        and is_wiring(span, parent)
        and not (span.events or span.usage)
        and (span.status == "ok" or (span.id, *_outcome(span)) in passed_up)
    }


def _outcome(span: Span) -> tuple[str, str | None]:
    return span.status, span.error.type if span.error else None


def is_wiring(span: Span, parent: Span) -> bool:
    if span.kind != "chain":
        return False
    if "langsmith:hidden" in span.tags:
        return True
    node = span.metadata.get("langgraph_node")
    if node == span.name != "__start__":
        return parent.kind == "agent" and bool(_AGENT_NODES.fullmatch(span.name))
    return bool(_WIRING.fullmatch(span.name))
