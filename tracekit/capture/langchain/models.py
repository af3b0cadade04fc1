"""Reads a model call's request and reply out of LangChain's objects."""

import re
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from langchain_core.outputs import LLMResult

from tracekit.capture.langchain import cache_hits, usage
from tracekit.capture.langchain.callsite import CallSite
from tracekit.capture.langchain.usage import Facts
from tracekit.capture.langchain.values import to_message
from tracekit.capture.tools import read_tools
from tracekit.core.run import Run
from tracekit.model.messages import Message, text_message
from tracekit.model.snapshot import snapshot
from tracekit.model.span import ModelCall

_MODEL_KEYS = ("model", "model_name", "model_id")
_NOT_PARAMETERS = frozenset({*_MODEL_KEYS, "_type", "tools", "functions", "stream"})
_FINISH_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason")
_VERSIONED = re.compile(r"-\d{4}(-\d\d-\d\d)?(-preview)?$")

#: The usage of each chunk, since a failed `invoke` hands over nothing of what it had streamed.
_streamed_usage: WeakKeyDictionary[Run, list[Facts]] = WeakKeyDictionary()


def _first(values: Facts, keys: tuple[str, ...]) -> str | None:
    return next(
        (value for key in keys if isinstance(value := values.get(key), str) and value), None
    )


def read_request(run: Run, parameters: dict[str, Any], site: CallSite) -> None:
    span, call = run.span, run.span.call
    assert call is not None
    fields = getattr(site.owner, "__dict__", {})  # for what a model tells no hook
    call.provider = span.metadata.get("ls_provider")
    call.request_model = (
        span.metadata.get("ls_model_name")
        or _first(parameters, _MODEL_KEYS)
        or _first(fields, _MODEL_KEYS)
    )
    call.deployment = _first(parameters, ("azure_deployment", "deployment_name"))
    if call.provider == "azure":
        parameters = {"model_version": fields.get("model_version") or None, **parameters}
    call.parameters = snapshot(
        {k: v for k, v in parameters.items() if v is not None and k not in _NOT_PARAMETERS}
    )
    call.price_context = usage.without_ordinary(
        usage.rates_named(fields) | usage.rates_named(parameters)
    )
    offered = parameters.get("tools") or parameters.get("functions")
    if offered := offered or parameters.get("toolConfig") or parameters.get("tool_config"):
        call.tools = read_tools(offered)
    span.model = _billed_model(call.request_model, call)
    span.metadata = {k: v for k, v in span.metadata.items() if not k.startswith("ls_")}


def read_chunk(run: Run, token: Any, chunk: Any) -> None:
    text = token if isinstance(token, str) else getattr(chunk, "text", "")
    message = getattr(chunk, "message", None)
    if text or token or getattr(message, "tool_call_chunks", None):
        run.add_token(text)
    if reported := getattr(message, "usage_metadata", None):
        _streamed_usage.setdefault(run, []).append(reported)


def read_response(run: Run, result: LLMResult, partial: bool = False) -> list[Message] | None:
    """Note the usage and the model that answered, and return the reply's choices."""
    span, call = run.span, run.span.call
    assert call is not None
    generations = result.generations[0] if result.generations else []
    choices = [
        to_message(g.message)
        if hasattr(g, "message")
        else text_message("assistant", snapshot(g.text))
        for g in generations
    ]
    # Every choice repeats the usage of the whole call.
    message = getattr(generations[0], "message", None) if generations else None
    facts = {
        **getattr(message, "response_metadata", {}),
        **((generations[0].generation_info if generations else None) or {}),
        **{k: v for k, v in (result.llm_output or {}).items() if v},
    }
    if model := _first(facts, _MODEL_KEYS[1:] + _MODEL_KEYS[:1]):
        span.model = _billed_model(model if model == call.request_model else _once(model), call)
    call.finish_reason = _finish_reason(facts)
    call.response_id = _first(facts, ("id",))
    _read_usage(run, call, getattr(message, "usage_metadata", None) or {}, facts)
    if partial:
        choices = [choice for choice in choices if choice["parts"]]
        # A running total stops where the stream did. A mere opening count is completed when billed.
        if run.usage and run.usage.output_tokens > 1 and not call.finish_reason:
            run.usage = replace(run.usage, estimated=True)
    return choices or None


def _read_usage(run: Run, call: ModelCall, reported: Facts, facts: Facts) -> None:
    chunks = _streamed_usage.pop(run, [])
    if usage.are_running_totals(chunks):  # LangChain has added them up
        reports = chunks[-1:]
    else:
        reports = [reported] if reported else chunks
    run.usage = usage.usage_of(reports, facts)
    served = {key: _once(rate) for key, rate in usage.rates_named(facts, reports).items()}
    call.price_context = usage.without_ordinary(call.price_context | served)
    if not cache_hits.noticed:
        call.cache_hit = reported.get("total_cost") == 0


def _finish_reason(facts: Facts) -> str | None:
    if reason := _first(facts, _FINISH_KEYS):
        return _once(reason)
    # The Responses API has a status in its place.
    cut_short = facts.get("incomplete_details")
    reason = cut_short.get("reason") if isinstance(cut_short, dict) else None
    return reason or ("completed" if facts.get("status") == "completed" else None)


def _once(text: str) -> str:
    """Merging chunks joins their strings, so what several of them state comes out repeated."""
    return text[: (text + text).find(text, 1)] if text else text


def _billed_model(model: str | None, call: ModelCall) -> str | None:
    if model is None:
        return None
    if model.startswith("arn:"):  # a Bedrock profile says nothing of the model behind it
        return _first(call.parameters, ("base_model_id",)) or model
    if call.provider == "azure" and (version := _first(call.parameters, ("model_version",))):
        # LangChain appends the version even to a name that has one, but never to a stream's.
        version = version.lstrip("-")
        model = model.removesuffix(f"-{version}").rstrip("-")
        return model if _VERSIONED.search(model) else f"{model}-{version}"
    return model
