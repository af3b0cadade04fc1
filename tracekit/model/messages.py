"""The provider-neutral form of a model's input and output: lists of `Message`.

Messages are plain dicts, shaped as in OpenTelemetry's GenAI conventions.
"""

from typing import Any, Literal, NotRequired, TypedDict, TypeGuard


class TextPart(TypedDict):
    type: Literal["text", "reasoning"]
    content: str


class ToolCallPart(TypedDict):
    type: Literal["tool_call"]
    id: str | None
    name: str
    #: The parsed arguments, or the raw text where it does not parse.
    arguments: Any


class ToolResultPart(TypedDict):
    type: Literal["tool_call_response"]
    id: str | None
    response: Any
    is_error: NotRequired[bool]


class MediaPart(TypedDict):
    """A reference to an image, sound or file. The bytes are never kept."""

    type: Literal["media"]
    media_type: str | None
    size: NotRequired[int]
    uri: NotRequired[str]
    width: NotRequired[int]
    height: NotRequired[int]
    detail: NotRequired[str]


class OtherPart(TypedDict):
    """A provider's block that has no neutral form."""

    type: Literal["other"]
    content: Any


Part = TextPart | ToolCallPart | ToolResultPart | MediaPart | OtherPart


class Message(TypedDict):
    #: `system`, `user`, `assistant`, `tool`, or a role of the application's own.
    role: str
    parts: list[Part]
    name: NotRequired[str]


def text_message(role: str, text: str) -> Message:
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def is_message(value: object) -> TypeGuard[Message]:
    """Whether a value has a message's outline. A user's data can, with anything in its parts."""
    if not (isinstance(value, dict) and isinstance(parts := value.get("parts"), list)):
        return False
    for part in parts:
        if not (isinstance(part, dict) and isinstance(part.get("type"), str)):
            return False
    return isinstance(value.get("role"), str)


def is_messages(value: object) -> TypeGuard[list[Message]]:
    return isinstance(value, list) and bool(value) and all(map(is_message, value))


def message_text(message: Message) -> str:
    """What the message says, without reasoning, tool calls or media."""
    return "".join([str(p.get("content", "")) for p in message["parts"] if p["type"] == "text"])


def tool_calls(message: Message) -> list[ToolCallPart]:
    return [part for part in message["parts"] if part["type"] == "tool_call"]


def count_repeated(prompt: list[Message], earlier: list[Message]) -> int:
    """How many messages at a prompt's start were said earlier. Its last always counts as new."""
    same = 0
    for one, other in zip(prompt[:-1], earlier, strict=False):
        if one["role"] != other["role"] or one["parts"] != other["parts"]:
            break
        same += 1
    return same
