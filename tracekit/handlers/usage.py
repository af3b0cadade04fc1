"""Counts tokens and dollars. Counting alone stores nothing."""

import contextvars
import threading
from collections import deque
from dataclasses import replace
from typing import Any

from tracekit.core.handler import Handler
from tracekit.core.scope import Block, Scope
from tracekit.model.display import format_tokens, format_total_cost, plural
from tracekit.model.span import Span
from tracekit.model.totals import Totals

UNKNOWN_MODEL = "unknown"
#: Calls wait to be priced until a total is read, or until this many hold on to their prompts.
_MAX_UNSETTLED = 64


class UsageHandler(Handler):
    """Totals of the model calls that it has seen. They may be read at any time."""

    def __init__(self) -> None:
        self._by_model: dict[str, Totals] = {}
        self._unsettled: deque[tuple[Span, int]] = deque()
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        state = self.__dict__ | {"_by_model": self.by_model, "_unsettled": deque()}
        del state["_lock"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _lock=threading.Lock())

    def _on_call_billed(self, span: Span, replaces: Span | None) -> None:
        if replaces is not None:
            self._unsettled.append((replaces, -1))
        self._unsettled.append((span, 1))
        if len(self._unsettled) >= _MAX_UNSETTLED and not self._lock.locked():
            thread = threading.Thread(target=self._settle, name="tracekit-usage", daemon=True)
            contextvars.Context().run(thread.start)

    def _settle(self) -> dict[str, Totals]:
        with self._lock:
            while self._unsettled:
                span, times = self._unsettled.popleft()
                totals = self._by_model.setdefault(span.model or UNKNOWN_MODEL, Totals())
                totals.add_call(span, times)
            return {name: replace(t) for name, t in self._by_model.items() if t.calls}

    @property
    def _total(self) -> Totals:
        return sum(self._settle().values(), Totals())

    @property
    def by_model(self) -> dict[str, Totals]:
        return self._settle()

    @property
    def total_tokens(self) -> int:
        return self._total.total_tokens

    @property
    def prompt_tokens(self) -> int:
        return self._total.input_tokens

    @property
    def prompt_tokens_cached(self) -> int:
        return self._total.cache_read_tokens

    @property
    def completion_tokens(self) -> int:
        return self._total.output_tokens

    @property
    def reasoning_tokens(self) -> int:
        return self._total.reasoning_tokens

    @property
    def successful_requests(self) -> int:
        return self._total.successful_calls

    @property
    def total_cost(self) -> float:
        """Dollars for the calls whose price is known; see `unpriced_calls`."""
        return self._total.cost

    @property
    def unpriced_calls(self) -> int:
        return self._total.unpriced_calls

    @property
    def estimated_calls(self) -> int:
        return self._total.estimated_calls

    def __repr__(self) -> str:
        total = self._total
        tokens = format_tokens(total.total_tokens, bool(total.estimated_calls))
        return f"{plural(total.calls, 'call')}, {tokens} tokens, {format_total_cost(total)}"


class _OpenAICallback(UsageHandler):
    def __repr__(self) -> str:
        total = self._total
        doubts = {"Unpriced": total.unpriced_calls, "Estimated": total.estimated_calls}
        return (
            f"Tokens Used: {total.total_tokens}\n"
            f"\tPrompt Tokens: {total.input_tokens}\n"
            f"\t\tPrompt Tokens Cached: {total.cache_read_tokens}\n"
            f"\tCompletion Tokens: {total.output_tokens}\n"
            f"\t\tReasoning Tokens: {total.reasoning_tokens}\n"
            f"Successful Requests: {total.successful_calls}\n"
            f"Total Cost (USD): ${total.cost}"
        ) + "".join(f"\n{label} Requests: {count}" for label, count in doubts.items() if count)


def track_usage() -> Block[UsageHandler]:
    """Count the model calls that start inside the block."""
    usage = UsageHandler()
    return Block(Scope((usage,)), usage)


def get_openai_callback() -> Block[UsageHandler]:
    """`track_usage()`, printing as LangChain's function of this name does."""
    usage = _OpenAICallback()
    return Block(Scope((usage,)), usage)
