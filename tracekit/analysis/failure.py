"""Follows a failure down to where it began."""

from collections.abc import Sequence

from tracekit.model.span import Span
from tracekit.model.trace import Trace, root_of


def failure_path(spans: Sequence[Span]) -> list[Span]:
    """From the root to the step that failed, or was open when the process died. Else empty."""
    path = [root_of(spans)]
    if path[0].status not in ("error", "abandoned"):
        return []
    children: dict[str | None, list[Span]] = {}
    for span in sorted(spans, key=lambda span: span.end or span.start):
        children.setdefault(span.parent_id, []).append(span)
    # Popping ends the descent even if parents form a cycle.
    while cause := _cause_of(path[-1], children.pop(path[-1].id, [])):
        path.append(cause)
    return path


def guilty_span(trace: Trace) -> Span | None:
    """The step where a failure began or, short of one, where the first finding points."""
    path = failure_path(trace.spans)
    by_id = {span.id: span for span in trace.spans}
    flagged = [by_id[f.span_id] for f in trace.findings if f.span_id and f.span_id in by_id]
    return next(iter([*path[1:][-1:], *flagged, *path]), None)


def _cause_of(parent: Span, children: list[Span]) -> Span | None:
    """The child that raised the same error or, as errors get wrapped, a failed last child."""
    if parent.status == "abandoned":
        return next((child for child in reversed(children) if child.status == "abandoned"), None)
    if parent.status != "error" or not children:
        return None
    for child in reversed(children):
        if child.error and parent.error and child.error.type == parent.error.type:
            return child
    return children[-1] if children[-1].status == "error" else None
