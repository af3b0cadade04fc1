"""Turns what a source reported of a model call into its bill."""

from tracekit.cost.estimates import complete_usage, estimate_usage
from tracekit.cost.loading import start_loading
from tracekit.cost.pricing import price_call
from tracekit.faults import Guard
from tracekit.model.span import MODEL_KINDS, Bill, Span, Usage

_ESTIMATING = Guard("estimating a call's tokens")
_PRICING = Guard("pricing a call")


def bill_for(span: Span, *, as_made: bool = False) -> Bill:
    """The tokens and cost of a finished call. A cost that the span already has is kept.

    `as_made` is for a call of this process. It gets the user's prices as they were at its start,
    not the latest, so that readers who come at different times agree.
    """
    if span.call and span.call.cache_hit:
        return Bill(Usage(), 0.0, None)
    usage = span.usage
    if span.cost is not None or span.kind not in MODEL_KINDS:
        return Bill(usage, span.cost, span.price)
    with _ESTIMATING:
        usage = estimate_usage(span) if usage is None else complete_usage(span, usage)
    if usage is not None:
        with _PRICING:
            return price_call(span, usage, as_made)
    return Bill(usage, None, None)


def warm_up() -> None:
    """Load the price table in the background, once, so that waiting for a reply hides it."""
    start_loading()
