"""Tells an ordinary reply from one that only looks like it."""

from __future__ import annotations

import re
from enum import StrEnum
from typing import Any, NamedTuple

from claimc_runtime.core.llm import ModelError


class Outcome(StrEnum):
    OK = "ok"
    EMPTY = "empty"
    FILTERED = "filtered"
    TRUNCATED = "truncated"
    REFUSED = "refused"

    @property
    def meaning(self) -> str:
        """It completes the sentence "The reply was ..."."""
        return _MEANINGS[self]


_MEANINGS = {
    Outcome.OK: "an ordinary one",
    Outcome.EMPTY: "empty",
    Outcome.FILTERED: "filtered by the provider",
    Outcome.TRUNCATED: "truncated at the token limit",
    Outcome.REFUSED: "refused by the model",
}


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


_THOUGHT = "(?:think|thinking|thought|reasoning)"
_OPENING = re.compile(rf"\s*<{_THOUGHT}>", re.IGNORECASE)
_CLOSING = re.compile(rf"</{_THOUGHT}>", re.IGNORECASE)


def after_thinking(text: str) -> str:
    """What follows a model's thinking aloud; nothing, if it never stopped.

    The last closing tag counts, since thoughts may quote one. Some servers drop the opening tag.
    """
    answer: str = _CLOSING.split(text)[-1]
    return "" if _OPENING.match(answer) else answer.strip()
