"""Turns what a source reported of a model call into its bill."""

from tracekit.cost.loading import start_loading
from tracekit.cost.pricing import price_call
from tracekit.faults import Guard
from tracekit.model.span import Bill, Span, Usage


def bill_for(span: Span) -> Bill:
    """The tokens and cost of a finished call. A cost that the span already has is kept."""
    if span.call and span.call.cache_hit:
        return Bill(Usage(), 0.0, None)
    if span.usage is not None and span.cost is None:
        with Guard("pricing a call"):
            return price_call(span, span.usage)
    return Bill(span.usage, span.cost, span.price)


def warm_up() -> None:
    """Load the price table in the background, once, so that waiting for a reply hides it."""
    start_loading()
