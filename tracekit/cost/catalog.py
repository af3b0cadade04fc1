"""Prices from the table that ships with genai-prices. Nothing is fetched."""

import genai_prices

from tracekit.faults import warn_once
from tracekit.model.span import Bill, ModelCall, Price, Span, Usage


def price_call(span: Span, usage: Usage) -> Bill:
    call = span.call or ModelCall()
    counts = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    for provider in dict.fromkeys((call.provider, None)):
        try:
            found = genai_prices.calc_price(
                counts, span.model or "", provider_id=provider, genai_request_timestamp=span.start
            )
        except (LookupError, ValueError):
            continue
        entry = f"{found.provider.id}/{found.model.id}"
        price = Price(entry, float(found.input_price), float(found.output_price))
        return Bill(usage, float(found.total_price), price)
    warn_once(f"no price is known for the model {span.model!r}; its calls count as unpriced")
    return Bill(usage, None, None)
