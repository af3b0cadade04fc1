"""Sums of tokens and dollars that say what they leave out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from decimal import Decimal

from tracekit.model.span import MODEL_KINDS, Span


@dataclass(slots=True)
class Totals:
    calls: int = 0
    successful_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    #: The priced part, in dollars.
    exact_cost: Decimal = Decimal(0)
    unpriced_calls: int = 0
    estimated_calls: int = 0
    uncertain_calls: int = 0

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cost(self) -> float:
        return float(self.exact_cost)

    @property
    def is_cost_unknown(self) -> bool:
        """Whether nothing at all is priced, so that a bare 0 would mislead."""
        return bool(self.unpriced_calls) and not self.exact_cost

    def add_call(self, span: Span, times: int = 1) -> None:
        """Count a finished model call; `times=-1` takes it back."""
        if is_unsent(span):
            return
        self.calls += times
        self.successful_calls += times * (span.status == "ok")
        self.unpriced_calls += times * is_unpriced(span)
        self.uncertain_calls += times * bool(span.price and span.price.uncertain)
        if span.cost is not None:
            # A float's shortest repr is the decimal that it was made from.
            self.exact_cost += times * Decimal(repr(span.cost))
        if usage := span.usage:
            self.input_tokens += times * usage.input_tokens
            self.output_tokens += times * usage.output_tokens
            self.cache_read_tokens += times * usage.cache_read_tokens
            self.cache_write_tokens += times * usage.cache_write_tokens
            self.reasoning_tokens += times * usage.reasoning_tokens
            self.estimated_calls += times * usage.estimated

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


def is_unsent(span: Span) -> bool:
    """Whether a local cache answered the call, or a budget refused it."""
    return span.call is not None and (span.call.cache_hit or span.call.refused)


def is_unpriced(span: Span) -> bool:
    """Whether a call cost an unknown amount. One that failed before any token cost nothing."""
    answered = span.status == "ok" and not (span.call and span.call.wrapper)
    return span.cost is None and (span.usage is not None or answered)


def counted_calls(spans: Sequence[Span]) -> list[Span]:
    """The finished model calls of a trace, less those that only wrap another model call.

    An agent or chain that reports usage stands in for its calls, unless any of them reports too.
    """
    parents = {span.id: span.parent_id for span in spans}
    calls = [span for span in spans if span.kind in MODEL_KINDS or span.usage]
    above: dict[str, set[str]] = {kind: set() for kind in MODEL_KINDS}
    for call in calls:
        wrappers = above.get(call.kind, above["llm"])
        ancestor = call.parent_id if call.usage else None
        while ancestor is not None and ancestor not in wrappers:
            wrappers.add(ancestor)
            ancestor = parents.get(ancestor)
    above_any = above["llm"] | above["embedding"]
    return [c for c in calls if c.status != "running" and c.id not in above.get(c.kind, above_any)]


def total_of(calls: Iterable[Span]) -> Totals:
    totals = Totals()
    for call in calls:
        totals.add_call(call)
    return totals
