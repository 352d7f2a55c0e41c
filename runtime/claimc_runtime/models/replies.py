"""Tells an ordinary reply from one that only looks like it."""

from __future__ import annotations

from typing import Any, NamedTuple

from claimc_runtime.core.llm import ModelError
from claimc_runtime.wire import Outcome as Outcome
from claimc_runtime.wire.turns import after_thinking as after_thinking


class Reply(NamedTuple):
    """A refused reply's `text` is the refusal. `tool_calls` are as the server sent them."""

    outcome: Outcome
    text: str
    tool_calls: list[Any]


def read_reply(completion: Any) -> Reply:
    """The first choice of anything shaped like a chat completion.

    A `ModelError`'s text completes the sentence "The model ...".
    """
    try:
        choice = completion.choices[0]
        message, finish = choice.message, getattr(choice, "finish_reason", None)
        text = message.content or ""
        tool_calls = list(getattr(message, "tool_calls", None) or ())
    except (AttributeError, LookupError, TypeError):
        raise ModelError("sent a reply with no message") from None
    if not isinstance(text, str):
        raise ModelError("sent a reply whose content is not text")
    if finish == "error":
        raise ModelError("sent a reply that broke off with an error")
    refusal = getattr(message, "refusal", None)
    if finish == "content_filter":
        return Reply(Outcome.FILTERED, text, tool_calls)
    if isinstance(refusal, str) and refusal:
        return Reply(Outcome.REFUSED, text or refusal, tool_calls)
    if finish == "length":
        return Reply(Outcome.TRUNCATED, text, tool_calls)
    return Reply(Outcome.OK if text.strip() or tool_calls else Outcome.EMPTY, text, tool_calls)
