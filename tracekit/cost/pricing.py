"""Chooses the entry that prices a call: the user's own, or else the table's."""

import functools
from typing import Protocol

from tracekit.cost import names
from tracekit.cost.loading import load_table
from tracekit.cost.user_prices import PriceBook, price_book
from tracekit.faults import warn_once
from tracekit.model.span import Bill, ModelCall, Span, Usage

_NO_CALL = ModelCall()


class _Entry(Protocol):
    def bill(self, span: Span, usage: Usage, doubt: str | None) -> Bill | None: ...


def price_call(span: Span, usage: Usage, as_made: bool) -> Bill:
    call = span.call or _NO_CALL
    book = price_book(span.start if as_made else None)
    entry, doubt = _choose(book, span.model, call.provider, call.request_model, call.deployment)
    if entry and (bill := entry.bill(span, usage, doubt)):
        return bill
    warn_once(_advice(span.model or call.request_model or call.deployment, call))
    return Bill(usage, None, None)


@functools.lru_cache(1024)
def _choose(book: PriceBook, *reported: str | None) -> tuple[_Entry | None, str | None]:
    """The entry, and why it may be the wrong one."""
    answered, client, requested, deployment = (str(n or "").strip().lower() for n in reported)
    provider = names.provider_id(client)
    if deployment and provider in (None, "openai"):
        provider = "azure"
    name = answered or requested or deployment
    if names.is_bedrock(requested) and names.family(names.without_path(requested)) == names.family(
        name
    ):
        name = requested  # the reply drops the region, which sets the price
    if not name:
        return None, None

    doubt = None
    if alias := book.alias(deployment) or book.alias(name) or book.alias(requested):
        name = alias
    elif not name.startswith(f"{deployment}-") and (own := book.exact(deployment, provider)):
        return own, None
    elif provider == "azure" and _is_only_a_family(name):
        doubt = (
            f"Azure did not say which version of {name} answered; "
            f"name it with tracekit.set_alias({deployment or name!r}, MODEL)"
        )

    prefix = names.provider_id(name.partition("/")[0]) if "/" in name else None
    host = prefix if provider in (None, "openai", "litellm") and prefix else provider
    if own := book.find(name, host) or book.find(name, provider):
        return own, doubt
    if (match := load_table().find(name, provider)) is None:
        return None, None
    if book.is_broken:
        doubt = "TRACEKIT_PRICES could not be read, so this is the list price"
    return match[0], doubt or match[1]


def _is_only_a_family(name: str) -> bool:
    has_one_version = name.startswith("text-embedding-") or names.fine_tuned_base(name)
    return not has_one_version and names.without_date(name) == name


def _advice(name: str | None, call: ModelCall) -> str:
    if not name:
        return "a model call names no model, so it counts as unpriced; set its span's model"
    remedy = f"tracekit.set_price({name!r}, input=..., output=...)"
    if names.provider_id(call.provider) in names.LOCAL:
        remedy = f"tracekit.set_price({name!r}, free=True) if it runs on your own machine"
    elif call.deployment:
        remedy = f"tracekit.set_alias({call.deployment!r}, MODEL) or {remedy}"
    return f"no price is known for the model {name!r}; its calls count as unpriced. Use {remedy}"
