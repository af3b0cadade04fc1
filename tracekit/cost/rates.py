"""The arithmetic of a price. It is done in whole numbers, so that it is exact and quick."""

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import NamedTuple

from tracekit.model.span import Bill, Price, Usage

#: What is charged by the piece, beside the tokens.
FEES = ("web_searches", "storage_searches")


class Rate(NamedTuple):
    #: As genai-prices names it, such as `cache_read_tokens`.
    unit: str
    #: What the unit is a count of. A unit with more traits is a subset of one with fewer.
    traits: frozenset[str]
    #: Dollars for one.
    each: Fraction


class _Line(NamedTuple):
    unit: str
    rate: int
    #: Earlier lines whose counts are part of this one's.
    subsets: tuple[int, ...]
    is_input: bool
    is_output: bool
    #: How much less than the rate of the same token uncached.
    saving: int


class Rates:
    """The rates of one entry. Each token is charged once, at its most specific rate."""

    def __init__(
        self,
        entry: str,
        rates: Iterable[Rate],
        needed: Iterable[str] = ("input_tokens", "output_tokens", *FEES),
        doubt: str | None = None,
    ) -> None:
        """A call that uses a unit that is `needed`, but has no rate, gets an uncertain price."""
        ordered = sorted(rates, key=lambda rate: -len(rate.traits))
        self._entry = entry
        self._doubt = doubt
        self._scale = math.lcm(*(rate.each.denominator for rate in ordered))
        self._lines = [self._line(rate, ordered) for rate in ordered]
        self._units = {rate.unit for rate in ordered}
        self._lacking = [unit for unit in needed if unit not in self._units]

    def _line(self, rate: Rate, ordered: list[Rate]) -> _Line:
        uncached = (r for r in ordered if r.traits <= rate.traits and "cache" not in r.unit)
        return _Line(
            rate.unit,
            int(rate.each * self._scale),
            tuple(at for at, other in enumerate(ordered) if other.traits > rate.traits),
            "input" in rate.traits,
            "output" in rate.traits,
            int((next(uncached, rate).each - rate.each) * self._scale),
        )

    def bill(self, usage: Usage, doubt: str | None) -> Bill | None:
        """None if the entry charges only for what the call did not report, such as seconds."""
        counts = _counts(usage)
        if self._units.isdisjoint(counts):
            return None
        doubt = doubt or self._doubt
        total = input_cost = output_cost = saved = 0
        charged: list[int] = []
        for unit, rate, subsets, is_input, is_output, saving in self._lines:
            count = counts.get(unit, 0)
            for subset in subsets:
                count -= charged[subset]
            if count < 0:
                count, doubt = 0, doubt or f"the reported {unit} are fewer than their parts"
            charged.append(count)
            if count:
                total += count * rate
                saved += count * saving
                if is_input:
                    input_cost += count * rate
                elif is_output:
                    output_cost += count * rate
        for unit in self._lacking:
            if counts.get(unit):
                doubt = doubt or f"the entry has no rate for {unit}"
        scale = self._scale
        # Writing to a cache costs extra, which is no saving, but no negative amount either.
        savings = max(saved, 0) / scale
        price = Price(self._entry, input_cost / scale, output_cost / scale, savings, doubt)
        return Bill(usage, total / scale, price)


def _counts(usage: Usage) -> Mapping[str, int]:
    return {
        **usage.details,
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cache_read_tokens": usage.cache_read_tokens,
        "cache_write_tokens": usage.cache_write_tokens,
        "output_reasoning_tokens": usage.reasoning_tokens,
        "requests": 1,
    }


_STANDARD = frozenset({"", "auto", "default", "standard", "on_demand", "global", "not_available"})


def unpriced_variant(context: Mapping[str, str], priced: Iterable[str] = ()) -> str | None:
    """Why standard rates may be wrong for a call, given the keys that did select a variant."""
    for key, value in context.items():
        if key not in priced and str(value).lower() not in _STANDARD:
            return f"the entry has no rates for {key}={value}, so the standard ones were used"
    return None
