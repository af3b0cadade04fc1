"""Tools that do not exist, refuse their arguments, or fail."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from tracekit.analysis.findings.loops import LIMIT_ERRORS, step_limit
from tracekit.analysis.findings.replies import is_unparsed_output
from tracekit.analysis.findings.run_view import (
    INVALID_TOOL,
    RunView,
    ToolUse,
    grouped,
    messages_of,
    quote,
    times,
)
from tracekit.model.messages import is_message
from tracekit.model.preview import as_text
from tracekit.model.span import Span
from tracekit.model.trace import Finding

_WRONG_CALL = r"\(\) (got an unexpected keyword|missing \d+ required|takes \d+|got multiple values)"
_REJECTION = re.compile(r"Too many arguments to single-input tool|Error invoking tool .* kwargs")
_NO_SUCH_TOOL = re.compile(r"(?:Error: )?(.{1,200}) is not a valid tool, try one of \[(.*)\]")
#: Below this the model has invented a tool, not misspelt one, and the nearest would mislead.
_LEAST_LIKENESS = 0.5


def unknown_tool(view: RunView) -> Iterator[Finding]:
    if not (unknown := _unknown(view)):
        return
    for asked in grouped((name, (span, name, known)) for span, name, known in unknown):
        span, name, known = asked[0]
        folded = {tool.casefold(): tool for tool in known}
        nearest = get_close_matches(name.casefold(), folded, n=1, cutoff=_LEAST_LIKENESS)
        yield Finding(
            "unknown_tool",
            span.id,
            f"The model asked{times(len(asked))} for the tool “{quote(name, 60)}”, which it does"
            " not have." + (f" The nearest is “{folded[nearest[0]]}”." if nearest else ""),
            f"Tools offered: {quote(', '.join(known)) or 'none'}",
            "Have the prompt name only the agent's tools, spelt exactly, or add this one.",
        )


def _unknown(view: RunView) -> list[tuple[Span, str, list[str]]]:
    found = []
    for call, part in view.requests:
        offered, name = call.call.tools if call.call else [], part.get("name")
        for tool in offered:
            if str(tool.get("name")) == name:
                break
        else:
            # A provider's own tools have no schema, and are called under names not offered.
            if offered and all(t.get("parameters") or t.get("description") for t in offered):
                found.append((call, str(name), [str(tool.get("name")) for tool in offered]))
    asked = {name for _, name, _ in found}
    for span, result in _refusals(view):
        refusal = _NO_SUCH_TOOL.match(result) if isinstance(result, str) else None
        if refusal and refusal[1] not in asked:
            found.append((span, refusal[1], [name for name in refusal[2].split(", ") if name]))
    return found


def _refusals(view: RunView) -> list[tuple[Span, object]]:
    """What the framework told a model whose tools were described only in its prompt."""
    from_nodes: list[tuple[Span, object]] = []
    for span in view.by_kind["chain"]:
        results = span.output.get("messages") if isinstance(span.output, dict) else None
        if not (isinstance(results, list) and results and isinstance(results[0], dict)):
            continue
        if results[0].get("role") == "tool" and is_message(results[0]):
            for message in results if len(results) == 1 else messages_of(results):
                for part in message["parts"]:
                    if part.get("is_error"):
                        from_nodes.append((span, part.get("response")))
    uses = [use for use in view.tool_uses if use.failed or use.span.name == INVALID_TOOL]
    # A node's refusal is quoted in the next prompt, and would count twice.
    return from_nodes + [
        (u.span, u.result) for u in uses if u.span.kind == "tool" or not from_nodes
    ]


def bad_arguments(view: RunView) -> Iterator[Finding]:
    for uses in _failures_by_tool(view, rejected=True):
        first = uses[0]
        yield Finding(
            "bad_arguments",
            first.span.id,
            f"The tool “{first.name}” rejected its arguments{times(len(uses))}."
            + _recovery(view, uses[-1]),
            f"Arguments: {quote(first.arguments)}\n{_error_of(first)}",
            "Describe each argument's type and format in the tool's schema, with an example.",
        )


def tool_error(view: RunView) -> Iterator[Finding]:
    for uses in _failures_by_tool(view, rejected=False):
        first = uses[0]
        yield Finding(
            "tool_error",
            first.span.id,
            f"The tool “{first.name}” failed{times(len(uses))}." + _recovery(view, uses[-1]),
            f"Arguments: {quote(first.arguments)}\n{_error_of(first)}",
            "Mend the tool, or have it return an error that tells the model what to try instead.",
        )


def _failures_by_tool(view: RunView, *, rejected: bool) -> Iterable[list[ToolUse]]:
    """Without the failures that another finding explains, or that an inner tool passed on."""
    if not (failed := view.failed_uses):
        return []
    unknown = {name for _, name, _ in _unknown(view)}
    sources = view.innermost([use.span for use in failed if use.span.kind == "tool"])
    source_ids = {span.id for span in sources}
    return grouped(
        (use.name, use)
        for use in failed
        if use.name not in unknown
        and use.span.name != INVALID_TOOL
        and (use.span.kind != "tool" or use.span.id in source_ids)
        and not (use.span.error and use.span.error.type in LIMIT_ERRORS)
        and not is_unparsed_output(use)
        and _was_rejected(use) == rejected
    )


def _was_rejected(use: ToolUse) -> bool:
    error = use.span.error if use.span.kind == "tool" else None
    if error is None:
        return bool(_REJECTION.match(as_text(use.result)))
    if error.type.endswith("ValidationError"):
        # Not one that the tool's own code raised about other data.
        about_tool = re.search(rf"errors? for {re.escape(use.name)}\b", error.message)
        return bool(about_tool) or "in _parse_input" in (error.stack or "")
    if error.type == "TypeError":
        return bool(re.search(re.escape(use.name) + _WRONG_CALL, error.message))
    return error.type == "ToolInvocationError" or bool(_REJECTION.match(error.message))


def _error_of(use: ToolUse) -> str:
    error = use.span.error if use.span.kind == "tool" else None
    return quote(f"{error.type}: {error.message}" if error else use.result, 300)


def _recovery(view: RunView, last_failure: ToolUse) -> str:
    if any(_makes_up_for(view, last_failure, use) for use in view.tool_uses):
        return " The agent recovered: a later call succeeded."
    if view.trace.status == "error" or any(step_limit(view)):
        return " The agent did not recover."
    answered = view.trace.status == "ok"
    return " The agent went on and answered without its result." if answered else ""


def _makes_up_for(view: RunView, failure: ToolUse, use: ToolUse) -> bool:
    if use.name != failure.name or use.failed or use.span.start <= failure.span.start:
        return False
    # Another call that the same reply asked for is no second try.
    is_retry = use.arguments == failure.arguments or not view.calls
    return is_retry or view.call_between(failure.span, use.span) is not None
