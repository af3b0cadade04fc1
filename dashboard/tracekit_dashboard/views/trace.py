"""One trace, and the panel that shows one of its spans."""

from datetime import UTC, datetime

from flask import Blueprint, render_template, request

from tracekit.model.span import Span
from tracekit.store.errors import TraceNotFound
from tracekit.store.reading import read_span, read_trace
from tracekit_dashboard.current import current_store
from tracekit_dashboard.waterfall import first_to_show, lay_out

blueprint = Blueprint("trace", __name__)


@blueprint.get("/traces/<trace_id>")
def show(trace_id: str) -> str:
    trace = read_trace(current_store(), trace_id, payloads=False)
    span_id = request.args.get("span") or first_to_show(trace.spans).id
    return render_template(
        "trace/show.html",
        trace=trace,
        waterfall=lay_out(trace.spans, datetime.now(UTC)),
        span=_load_span(trace.id, span_id),
    )


@blueprint.get("/fragments/traces/<trace_id>/panel")
def panel(trace_id: str) -> str:
    """Takes the same query string as the page."""
    span = _load_span(trace_id, request.args.get("span", ""))
    return render_template("trace/panel.html", span=span)


def _load_span(trace_id: str, span_id: str) -> Span | None:
    try:
        return read_span(current_store(), trace_id, span_id)
    except TraceNotFound:
        return None
