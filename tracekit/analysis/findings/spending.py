"""Tokens that were paid for again and again."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import accumulate, pairwise

from tracekit.analysis.findings.run_view import (
    RunView,
    grouped,
    indexed,
    messages_of,
    model_calls,
    once_each,
    quote,
    times,
)
from tracekit.cost.billing import bill_for
from tracekit.model.display import format_dollars
from tracekit.model.messages import Message
from tracekit.model.preview import as_text
from tracekit.model.span import Span, Usage
from tracekit.model.trace import Finding

_LARGE_RESULT = 2000
#: Providers cache no shorter prefix, and by default keep it no longer.
_SHORTEST_CACHED = 1024
_CACHE_LIFE = timedelta(minutes=5)
_WORTH_CACHING = 2000

#: A tool's or retriever's name, its span, and what it gave.
_Result = tuple[str, Span, object]


def _usage(call: Span) -> Usage:
    return call.usage or Usage()


def context_growth(view: RunView) -> Iterator[Finding]:
    if not any(_usage(call).input_tokens > _LARGE_RESULT for call in view.calls):
        return
    results = [(u.name, u.span, u.result) for u in view.tool_uses]
    results += [(s.name, s, s.output) for s in view.spans if s.kind == "retriever"]
    by_actor = indexed((view.actor_of(r[1]), r) for r in sorted(results, key=_start_of))
    for actor, calls in view.calls_by_actor.items():
        calls = [call for call in calls if call.usage]
        smallest_from = list(accumulate((_usage(c).input_tokens for c in calls[::-1]), min))[::-1]
        for at, (before, after) in enumerate(pairwise(calls[:-1]), 1):
            usual = _usage(before).total_tokens
            growth = _usage(after).input_tokens - usual
            # A later prompt that is smaller than the result has had it trimmed away.
            if not max(_LARGE_RESULT, usual) <= growth <= smallest_from[at]:
                continue
            if source := _largest_result(by_actor.get(actor, []), before, after):
                yield _growth(source, growth, usual, calls[at:])
                break


def _start_of(result: _Result) -> datetime:
    return result[1].start


def _largest_result(results: list[_Result], before: Span, after: Span) -> tuple[str, Span] | None:
    first, last = (bisect_left(results, call.start, key=_start_of) for call in (before, after))
    sizes = [(len(as_text(result)), name, span) for name, span, result in results[first:last]]
    largest = max(sizes, key=lambda size: size[0], default=None)
    return largest[1:] if largest and largest[0] > 0.6 * sum(size[0] for size in sizes) else None


def _growth(source: tuple[str, Span], growth: int, usual: int, later: list[Span]) -> Finding:
    prices = [(call.price, _usage(call).input_tokens) for call in later]
    cost = sum(price.input_cost * growth / tokens for price, tokens in prices if price)
    priced = all(price for price, _ in prices)
    paid = f"which cost about {format_dollars(cost)}" if priced else "at an unknown price"
    return Finding(
        "context_growth",
        source[1].id,
        f"A result of “{source[0]}” added about {growth:,} tokens to each of the {len(later)} later"
        f" prompts, {paid}.",
        f"The conversation grew from {usual:,} to {usual + growth:,} tokens in one step.",
        "Have the tool return less (filter, page or summarise), or trim old results.",
    )


def cache_miss(view: RunView) -> Iterator[Finding]:
    text_of = once_each(_text)

    def long_calls(calls: list[Span]) -> list[Span]:
        return [
            call
            for call in calls
            if call.price and not _usage(call).estimated
            if _usage(call).input_tokens >= _SHORTEST_CACHED
        ]

    for calls in grouped(((view.actor_of(c), c.model), c) for c in long_calls(view.calls)):
        first = calls[0]
        for turn in () if _usage(first).cache_read_tokens else view.earlier_turns[:1]:
            if turn.end and first.start - turn.end < _CACHE_LIFE and first.model in turn.models:
                earlier = [c for c in long_calls(model_calls(turn)) if c.model == first.model]
                calls = earlier[-1:] + calls
        pairs = [
            (before, after)
            for before, after in pairwise(calls)
            if before.end and timedelta(0) <= after.start - before.end < _CACHE_LIFE
        ]
        missed = [
            (before, after, tokens)
            for before, after in pairs
            if not _usage(after).cache_read_tokens
            if (tokens := _resent_tokens(before, after, text_of)) >= _SHORTEST_CACHED
        ]
        resent = sum(tokens for _, _, tokens in missed)
        # Caches drop the odd entry, which nobody can mend.
        if resent < _WORTH_CACHING or 2 * len(missed) <= len(pairs):
            continue
        if (saving := sum(_saving(after, tokens) for _, after, tokens in missed)) > 0:
            before, after, _ = missed[0]
            evidence, advice = _difference(before, after)
            yield Finding(
                "cache_miss",
                after.id,
                f"A prefix of about {resent // len(missed):,} tokens was resent uncached"
                f"{times(len(missed))}. Caching it would have saved about"
                f" {format_dollars(saving)}.",
                evidence,
                advice,
            )


def _pieces(call: Span) -> list[object]:
    """What a provider caches, in its order."""
    return [
        call.call.tools if call.call else [],
        *(call.input if isinstance(call.input, list) else ()),
    ]


def _text(piece: object) -> str:
    messages: list[Message] = messages_of([piece])
    parts = messages[0]["parts"] if messages else [piece]
    return "".join(as_text(p.get("content", p) if isinstance(p, dict) else p) for p in parts)


def _shared_length(one: str, other: str) -> int:
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect_left(lengths, True, key=lambda length: one[:length] != other[:length])


def _resent_tokens(before: Span, after: Span, text_of: Callable[[object], str]) -> int:
    """The start that two prompts share, reading past one small difference such as a time."""
    old, new = _pieces(before), _pieces(after)
    if len(old) > 1 and old == new[: len(old)]:
        return min(_usage(before).input_tokens, _usage(after).input_tokens)
    texts = list(map(text_of, new))
    shared, differed = 0, False
    for was, text in zip(map(text_of, old), texts, strict=False):
        if was == text:
            shared += len(text)
            continue
        head = _shared_length(was, text)
        tail = _shared_length(was[head:][::-1], text[head:][::-1])
        shared += head
        if differed or len(text) - head - tail > 200:
            break
        shared, differed = shared + tail, True
    return _usage(after).input_tokens * shared // sum(map(len, texts)) if len(new) > 1 else 0


def _saving(call: Span, tokens: int) -> float:
    cached = Usage(_usage(call).input_tokens, cache_read_tokens=tokens)
    price = bill_for(replace(call, usage=cached, cost=None, price=None, output=None)).price
    return price.cache_savings if price else 0


def _difference(before: Span, after: Span) -> tuple[str, str]:
    switch_on = "Turn on the provider's prompt caching, such as Anthropic's cache_control."
    old, new = _pieces(before), _pieces(after)
    at = next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), None)
    if at is None:
        return f"The prompts first differ at message {len(old)}, where this one goes on.", switch_on
    was, text = (quote(_text(pieces[at]), 10**6) for pieces in (old, new))
    offset = _shared_length(was, text)
    window = slice(max(offset - 30, 0), offset + 40)
    shared = sum(len(_text(piece)) for piece in new[:at]) + offset
    early = shared < 4 * _SHORTEST_CACHED  # about four characters make a token
    return (
        f"The prompts first differ in {f'message {at}' if at else 'the tools'}, at character"
        f" {offset + 1:,}:\n…{was[window]}…\n…{text[window]}…",
        "Move what changes, such as a time or an id, to the end of the prompt."
        if early
        else switch_on,
    )
