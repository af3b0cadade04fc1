"""Reads a model call's request, reply and usage out of LangChain's objects."""

from collections.abc import Mapping
from typing import Any

from langchain_core.outputs import LLMResult

from tracekit.capture.langchain.callsite import CallSite
from tracekit.capture.langchain.values import to_message
from tracekit.core.run import Run
from tracekit.model.messages import Message, text_message
from tracekit.model.snapshot import snapshot
from tracekit.model.span import Usage

_MODEL_KEYS = ("model", "model_name", "model_id")
_NOT_PARAMETERS = frozenset({*_MODEL_KEYS, "_type", "tools", "functions", "stream"})
_FINISH_KEYS = ("finish_reason", "stop_reason", "stopReason", "done_reason")


def _first(values: Mapping[str, Any], keys: tuple[str, ...]) -> str | None:
    return next(
        (value for key in keys if isinstance(value := values.get(key), str) and value), None
    )


def read_request(run: Run, parameters: dict[str, Any], site: CallSite) -> None:
    span, call = run.span, run.span.call
    assert call is not None
    call.provider = span.metadata.get("ls_provider")
    call.request_model = (
        span.metadata.get("ls_model_name")
        or _first(parameters, _MODEL_KEYS)
        or _first(getattr(site.owner, "__dict__", {}), _MODEL_KEYS)  # ChatHuggingFace tells no hook
    )
    call.deployment = _first(parameters, ("azure_deployment", "deployment_name"))
    call.parameters = snapshot(
        {k: v for k, v in parameters.items() if v is not None and k not in _NOT_PARAMETERS}
    )
    if tools := parameters.get("tools") or parameters.get("functions"):
        call.tools = [_tool(tool) for tool in snapshot(tools) if isinstance(tool, dict)]
    span.model = call.request_model
    span.metadata = {k: v for k, v in span.metadata.items() if not k.startswith("ls_")}


def _tool(offered: dict[str, Any]) -> dict[str, Any]:
    tool = offered.get("function") or offered
    return {
        "name": tool.get("name") or offered.get("type"),
        "description": tool.get("description"),
        "parameters": tool.get("parameters") or tool.get("input_schema"),
    }


def read_chunk(run: Run, token: Any, chunk: Any) -> None:
    text = token if isinstance(token, str) else getattr(chunk, "text", "")
    message = getattr(chunk, "message", None)
    if text or token or getattr(message, "tool_call_chunks", None):
        run.add_token(text)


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
    span.model = _first(facts, _MODEL_KEYS[1:] + _MODEL_KEYS[:1]) or span.model
    call.finish_reason = _first(facts, _FINISH_KEYS)
    call.response_id = _first(facts, ("id",))
    reported = getattr(message, "usage_metadata", None) or {}
    call.cache_hit = reported.get("total_cost") == 0
    run.usage = _usage(reported) or _legacy_usage(facts.get("token_usage") or {})
    if partial:
        choices = [choice for choice in choices if choice["parts"]]
    return choices or None


def _usage(reported: Mapping[str, Any]) -> Usage | None:
    if not (reported.get("input_tokens") or reported.get("output_tokens")):
        return None
    inputs = reported.get("input_token_details") or {}
    outputs = reported.get("output_token_details") or {}

    def subset(details: Mapping[str, Any], *names: str) -> int:
        # Service tiers prefix the keys, as in `flex_cache_read`.
        return sum(count or 0 for key, count in details.items() if key.endswith(names))

    by_lifetime = subset(inputs, "ephemeral_5m_input_tokens", "ephemeral_1h_input_tokens")
    return Usage(
        input_tokens=reported.get("input_tokens") or 0,
        output_tokens=reported.get("output_tokens") or 0,
        cache_read_tokens=subset(inputs, "cache_read"),
        cache_write_tokens=max(subset(inputs, "cache_creation"), by_lifetime),
        reasoning_tokens=subset(outputs, "reasoning"),
    )


def _legacy_usage(reported: Any) -> Usage | None:
    if not isinstance(reported, Mapping) or not reported.get("prompt_tokens"):
        return None
    return Usage(reported["prompt_tokens"], reported.get("completion_tokens") or 0)
