"""Estimates the tokens that a provider did not report."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tracekit.cost.media_tokens import media_tokens
from tracekit.cost.tokens import counter_for
from tracekit.model.messages import is_messages
from tracekit.model.span import ModelCall, Span, Usage

# The framing of OpenAI's chat format.
_PER_MESSAGE = _PER_REPLY = _PER_TOOL_CALL = 3
_PER_TOOL_LIST = 12
_OPAQUE = re.compile(r"(data:[^,]{0,100},)?[A-Za-z0-9+/_=-]{200,}")


def estimate_usage(span: Span) -> Usage | None:
    """The usage of a call that has none, if it was billed and its prompt is known."""
    call = span.call or ModelCall()
    if span.input is None or call.wrapper or not _was_billed(span, call):
        return None
    meter = _Meter(span.model or call.request_model or "")
    if span.kind == "embedding":
        return Usage(meter.texts(span.input), estimated=True)
    output, reasoning = meter.reply(span.output)
    prompt = meter.prompt(span.input, call.tools)
    return Usage(prompt, output, reasoning_tokens=reasoning, estimated=True)


def complete_usage(span: Span, usage: Usage) -> Usage:
    """Adds the output of a stream that was cut between its first count and its last."""
    if usage.estimated or not (span.call and span.call.incomplete):
        return usage
    is_opening_count = usage.output_tokens <= 1
    if span.call.finish_reason and not is_opening_count:
        return usage
    output, reasoning = _Meter(span.model or "").reply(span.output)
    # A count near the estimate is a running total, and better than the estimate.
    if not is_opening_count and output <= 2 * usage.output_tokens:
        return usage
    return replace(
        usage,
        output_tokens=max(output, usage.output_tokens),
        reasoning_tokens=max(reasoning, usage.reasoning_tokens),
        estimated=True,
    )


def _was_billed(span: Span, call: ModelCall) -> bool:
    if call.refused or span.status == "running":
        return False
    if span.status == "ok" or call.time_to_first_token is not None or _has_content(span.output):
        return True
    # A provider reads the prompt even if nobody waits for the answer.
    return span.status == "cancelled" and bool(call.provider and call.request_model)


def _has_content(output: Any) -> bool:
    if is_messages(output):
        return any(part.get("content", True) for message in output for part in message["parts"])
    return bool(output)


class _Meter:
    def __init__(self, model: str) -> None:
        self._model = model
        self._count = counter_for(model)

    def prompt(self, value: Any, tools: list[dict[str, Any]]) -> int:
        total = _PER_TOOL_LIST + self._value(tools) if tools else 0
        if not is_messages(value):
            return total + self.texts(value)
        for message in value:
            total += _PER_MESSAGE + self._count(message["role"])
            if name := message.get("name"):
                total += 1 + self._value(name)
            # Providers drop the reasoning of earlier turns.
            total += sum(self._part(p) for p in message["parts"] if p["type"] != "reasoning")
        return total + _PER_REPLY

    def reply(self, value: Any) -> tuple[int, int]:
        """All of its tokens, and those of its visible reasoning."""
        if not is_messages(value):
            return self.texts(value), 0
        counts = [(p["type"], self._part(p)) for message in value for p in message["parts"]]
        return sum(n for _, n in counts), sum(n for kind, n in counts if kind == "reasoning")

    def texts(self, value: Any) -> int:
        """A text, token ids, or several of either."""
        if isinstance(value, list):
            return sum(1 if isinstance(item, int) else self.texts(item) for item in value)
        return self._value(value)

    def _part(self, part: Mapping[str, Any]) -> int:
        match part["type"]:
            case "media":
                return media_tokens(part, self._model)
            case "tool_call":
                return (
                    _PER_TOOL_CALL
                    + self._value(part.get("name"))
                    + self._value(part.get("arguments"))
                )
            case "tool_call_response":
                return self._value(part.get("response"))
            case _:
                return self._value(part.get("content"))

    def _value(self, value: Any) -> int:
        if isinstance(value, str):
            return self._count(value)
        if value is None:
            return 0
        media: list[int] = []
        text = json.dumps(
            self._without_media(value, media),
            ensure_ascii=False,
            separators=(",", ":"),
            default=str,
        )
        return self._count(text) + sum(media)

    def _without_media(self, value: Any, media: list[int]) -> Any:
        """Leaves out encoded bytes and signatures, and adds the tokens of media to `media`."""
        if isinstance(value, dict):
            if value.get("type") == "media":
                media.append(media_tokens(value, self._model))
                return ""
            return {key: self._without_media(item, media) for key, item in value.items()}
        if isinstance(value, list):
            return [self._without_media(item, media) for item in value]
        return "" if isinstance(value, str) and _OPAQUE.fullmatch(value) else value
