from datetime import UTC, datetime

from tracekit.cost.billing import bill_for
from tracekit.model.span import ModelCall, Span, Usage

WHEN = datetime(2025, 11, 1, tzinfo=UTC)
USUAL = Usage(1000, 500)


def bill(model, provider=None, usage=USUAL, *, at=WHEN, span=None, **call):
    """The bill of a stored call."""
    fields = {"id": "1", "trace_id": "1", "name": "call", "kind": "llm", "status": "ok"}
    fields |= {"start": at, "end": at, "model": model, "usage": usage, **(span or {})}
    return bill_for(Span(**fields, call=ModelCall(provider, **call)))
