"""Turns a recorded input back into what its application was given."""

import json
from collections.abc import Callable
from typing import Any

from tracekit.model.messages import Message, is_message, message_text, tool_calls
from tracekit.model.preview import as_text

Chat = list[dict[str, Any]]


def restore(value: Any, convert: Callable[[Chat], list[Any]] = list) -> Any:
    """With each stored message in OpenAI's form, or in what `convert` makes of that."""
    if is_message(value):
        return convert(_chat(value))[0]
    if type(value) is dict:
        return {key: restore(item, convert) for key, item in value.items()}
    if type(value) is not list:
        return value
    restored = []
    for item in value:
        restored += convert(_chat(item)) if is_message(item) else [restore(item, convert)]
    return restored


def _chat(message: Message) -> Chat:
    """Several, where one message holds the results of several tools."""
    chat: Chat = [
        {"role": "tool", "tool_call_id": part.get("id"), "content": as_text(part.get("response"))}
        for part in message["parts"]
        if part["type"] == "tool_call_response"
    ]
    turn: dict[str, Any] = {"role": message["role"], "content": _content(message)}
    if name := message.get("name"):
        turn["name"] = name
    for call in tool_calls(message):
        function = {"name": call.get("name"), "arguments": json.dumps(call.get("arguments"))}
        turn.setdefault("tool_calls", []).append(
            {"id": call.get("id"), "type": "function", "function": function}
        )
    return [*chat, turn] if turn["content"] or not chat else chat


def _content(message: Message) -> str | Chat:
    if all(part["type"] != "media" for part in message["parts"]):
        return message_text(message)
    blocks: Chat = []
    for part in message["parts"]:
        if part["type"] == "text":
            blocks.append({"type": "text", "text": part["content"]})
        elif part["type"] == "media":
            if not part.get("uri") or not (part.get("media_type") or "image").startswith("image"):
                raise ValueError("The input cannot be replayed: traces do not keep media.")
            blocks.append({"type": "image_url", "image_url": {"url": part["uri"]}})
    return blocks
