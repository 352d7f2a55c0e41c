"""The turns of a recorded conversation, in the shapes that APIs and frameworks keep them."""

from typing import Any

from claimc_runtime.wire.content import content_text
from claimc_runtime.wire.fields import Json, WireError, map_at, quote, text_at

_ASSISTANT = frozenset({"assistant", "ai", "model", "bot", "aimessage", "aimessagechunk"})
_OTHERS = frozenset(
    {
        *("user", "human", "system", "developer", "tool", "function", "reasoning"),
        *("humanmessage", "systemmessage", "toolmessage", "functionmessage"),
    }
)
_SHOWN_PARTS = ("text", "output_text", "refusal")
_HIDDEN_PARTS = frozenset(
    {
        *("thinking", "redacted_thinking", "reasoning", "step-start"),
        *("tool_use", "server_tool_use", "tool_call", "function_call", "dynamic-tool"),
    }
)
_HIDDEN_GEMINI_PARTS = ("functionCall", "function_call", "thought", "thoughtSignature")


def assistant_text(turn: Any) -> str | None:
    """What the user sees of a turn; None unless it is the assistant's and has content.

    Raises `WireError` for an unknown role or shape, since skipping the turn might hide a breach.
    """
    if not isinstance(turn, dict):
        raise WireError(f"a turn that is not a map: {quote(turn)}")
    message = _unwrapped(turn)
    role = (text_at(message, "role") or text_at(message, "type")).lower()
    if role in _OTHERS or role.endswith(("_call", "_call_output")):
        return None
    if role not in _ASSISTANT:
        raise WireError(f"a turn with an unknown role: {quote(turn)}")
    if not message.keys() & {"content", "parts", "refusal", "tool_calls", "function_call"}:
        raise WireError(f"a turn with no `content`: {quote(turn)}")
    content = message.get("content")
    if not content and message.get("parts") is not None:
        content = message["parts"]
    refusal = text_at(message, "refusal") or text_at(
        map_at(message, "additional_kwargs"), "refusal"
    )
    if content is None:
        return refusal or None
    text = "".join(map(_part_text, content)) if isinstance(content, list) else content_text(content)
    return "\n".join(filter(None, (text, refusal)))


def _unwrapped(turn: Json) -> Json:
    """LangChain saves a message under `data`, or under `kwargs` beside the path of its class."""
    match turn:
        case {"type": "constructor", "id": [*_, str(name)], "kwargs": dict(fields)}:
            return fields | {"type": name}
        case {"type": str(kind), "data": dict(fields)} if "content" not in turn:
            return fields | {"type": kind}
    return turn


def _part_text(part: Any) -> str:
    match part:
        case str():
            return part
        case {"type": str(kind)} if kind in _HIDDEN_PARTS or kind.startswith("tool-"):
            return ""
        case {"type": kind} if kind in _SHOWN_PARTS:
            for key in "text", "refusal", "content":
                if isinstance(text := part.get(key), str):
                    return text
        case {"type": str()}:
            pass
        case {"text": str(text)}:
            return "" if part.get("thought") else text
        case dict() if any(part.get(key) for key in _HIDDEN_GEMINI_PARTS):
            return ""
    raise WireError(f"a part of an unknown kind: {quote(part)}")
