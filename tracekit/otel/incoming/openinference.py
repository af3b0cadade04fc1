"""Reads OpenInference, the vocabulary of Arize Phoenix's instrumentors."""

from functools import lru_cache
from typing import Any

from tracekit.model.messages import Message, is_message
from tracekit.model.snapshot import snapshot
from tracekit.model.span import MODEL_KINDS, Kind, ModelCall, Span
from tracekit.otel.incoming.attributes import Attributes, parsed, take_rows
from tracekit.otel.incoming.content import (
    document_of,
    flattened_message,
    is_memorable,
    message_of,
    tools_of,
)
from tracekit.otel.incoming.langchain_values import payload_of
from tracekit.otel.incoming.usage import UsageKeys, read_usage
from tracekit.otel.incoming.wire import WireSpan

KIND_KEY = "openinference.span.kind"

_KINDS: dict[str, Kind] = {
    "AGENT": "agent",
    "CHAIN": "chain",
    "EMBEDDING": "embedding",
    "LLM": "llm",
    "RETRIEVER": "retriever",
    "TOOL": "tool",
}
_USAGE = UsageKeys(
    input=("llm.token_count.prompt",),
    output=("llm.token_count.completion",),
    total=("llm.token_count.total",),
    cache_read=("llm.token_count.prompt_details.cache_read",),
    cache_write=("llm.token_count.prompt_details.cache_write",),
    reasoning=("llm.token_count.completion_details.reasoning",),
    details={
        "input_audio_tokens": ("llm.token_count.prompt_details.audio",),
        "output_audio_tokens": ("llm.token_count.completion_details.audio",),
    },
)


def kind_of(wire: WireSpan) -> Kind | None:
    if KIND_KEY in wire.attributes:
        return _KINDS.get(str(wire.attributes[KIND_KEY]).upper(), "chain")
    return "llm" if _USAGE.input[0] in wire.attributes else None


def read(span: Span, attributes: Attributes) -> None:
    if str(attributes.rest.get(KIND_KEY)).upper() in _KINDS:
        attributes.take(KIND_KEY)
    span.metadata |= attributes.structure("metadata", dict) or {}
    span.tags += map(str, snapshot(attributes.structure("tag.tags", list) or []))
    span.usage = read_usage(attributes, _USAGE, has_output=span.kind != "embedding")
    if span.kind in MODEL_KINDS or span.usage:
        _read_call(span, attributes)
    if span.kind == "llm":
        span.input = _messages(attributes, "llm.input_messages.", "user") or _prompts(attributes)
        span.output = _messages(attributes, "llm.output_messages.", "assistant") or None
    elif span.kind == "embedding":
        _read_embeddings(span, attributes)
    elif span.kind == "retriever":
        rows = attributes.rows("retrieval.documents.")
        span.output = snapshot([document_of(_without("document.", row)) for row in rows]) or None
    elif span.kind == "tool":
        span.name = attributes.text("tool.name") or span.name
        span.tool_call_id = attributes.text("tool.id", "tool_call.id")
    elif span.kind == "agent":
        span.name = attributes.text("agent.name") or span.name
    if span.input is None:
        span.input = _payload(attributes, "input")
    if span.output is None:
        span.output = _payload(attributes, "output")
    _read_langchain(span)
    # A model's raw request repeats its history. Parsed, the repeated parts are stored once.
    for key in ("input.value", "output.value"):
        if key in attributes.rest:
            attributes.rest[key] = parsed(attributes.rest[key])


def _read_langchain(span: Span) -> None:
    """What the LangChain instrumentor leaves for its reader to work out."""
    is_agent = span.metadata.get("ls_integration") == "langchain_create_agent"
    if span.kind == "chain" and is_agent and "langgraph_node" not in span.metadata:
        span.kind = "agent"
    if span.kind == "tool" and is_message(span.output) and len(span.output["parts"]) == 1:
        result = Attributes(dict(span.output["parts"][0]))
        if "response" in result.rest:
            span.tool_call_id = span.tool_call_id or result.text("id")
            span.output = result.take("response")


def _read_call(span: Span, attributes: Attributes) -> None:
    key = f"{'embedding' if span.kind == 'embedding' else 'llm'}.invocation_parameters"
    parameters = Attributes(attributes.structure(key, dict) or {})
    offered = parameters.structure("tools", list)
    listed = [row.get("tool.json_schema", row) for row in attributes.rows("llm.tools.")]
    span.call = ModelCall(
        provider=attributes.text("llm.provider", "llm.system"),
        request_model=parameters.text("model", "model_name"),
        tools=tools_of(listed or offered or []),
        finish_reason=attributes.text("llm.finish_reason"),
        parameters=snapshot({k: v for k, v in parameters.rest.items() if v is not None}),
    )
    named = attributes.text("llm.model_name", "embedding.model_name")
    span.model = named or span.call.request_model


def _read_embeddings(span: Span, attributes: Attributes) -> None:
    rows = attributes.rows("embedding.embeddings.")
    span.input = snapshot([r["embedding.text"] for r in rows if "embedding.text" in r]) or None
    vectors = [v for row in rows if isinstance(v := row.get("embedding.vector"), list)]
    if vectors:
        span.output = {"vectors": len(vectors), "dimensions": len(vectors[0])}


def _payload(attributes: Attributes, side: str) -> Any:
    if f"{side}.value" not in attributes.rest:
        return None
    is_text = attributes.take(f"{side}.mime_type") == "text/plain"
    return (snapshot if is_text else payload_of)(attributes.take(f"{side}.value"))


def _prompts(attributes: Attributes) -> list[Message] | None:
    prompts = attributes.structure("llm.prompts", list) or [
        row.get("prompt.text", row) for row in attributes.rows("llm.prompts.")
    ]
    return [message_of(prompt, "user") for prompt in prompts] or None


def _messages(attributes: Attributes, prefix: str, role: str) -> list[Message]:
    messages = []
    for row in attributes.rows(prefix):
        read = _remembered if is_memorable(row.values()) else _message
        messages.append(read(row.pop("message.role", None) or role, *row.items()))
    return messages


def _message(role: Any, *pairs: tuple[str, Any]) -> Message:
    row = {key.removeprefix("message."): value for key, value in pairs}
    fields = {key: row.pop(key, None) for key in ("role", "name", "content", "tool_call_id")}
    if row:
        if blocks := [_block(_without("message_content.", b)) for b in take_rows(row, "contents.")]:
            fields["content"] = [fields["content"], *blocks] if fields["content"] else blocks
        fields["tool_calls"] = [
            {key.rpartition(".")[2]: value for key, value in call.items()}
            for call in take_rows(row, "tool_calls.")
        ]
        if name := row.pop("function_call_name", None):
            arguments = row.pop("function_call_arguments_json", None)
            fields["function_call"] = {"name": name, "arguments": arguments}
    return flattened_message(fields, row, role)


# An agent resends its history with every call. Each message is rebuilt only once.
_remembered = lru_cache(maxsize=2048)(_message)


def _block(block: dict[str, Any]) -> dict[str, Any]:
    if url := block.get("image.image.url"):
        return {"type": "image", "url": url}
    return block


def _without(prefix: str, fields: dict[str, Any]) -> dict[str, Any]:
    return {key.removeprefix(prefix): value for key, value in fields.items()}
