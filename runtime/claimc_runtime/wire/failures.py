"""The common ways in which a body or a stream says that it failed, in any format.

Each text completes the sentence "The app sent ...".
"""

import re
from collections.abc import Sequence
from typing import Any

from claimc_runtime.wire.fields import Event, quote

_FAILED = re.compile(
    r"(?i)(?:(?:response|run|thread\.run|message|chat|conversation\.chat|stream|workflow|task)[._-]?)?"
    r"(?:error|errored|exception|fail|failed|failure|abort|aborted|cancell?ed|expired)"
)
_BROKEN_OFF = ("error", "abort", "aborted", "cancelled")
_TOOL_KEYS = ("tool", "tool_name", "toolName", "tool_call_id", "toolCallId")
_FILTER_CODES = ("content_filter", "content_policy_violation")


def body_failure(body: Any) -> str | None:
    if not isinstance(body, dict):
        return None
    if error := body.get("error") or body.get("errors"):
        return f"an error: {quote(error)}"
    if _names_failure(body.get("type")) or _names_failure(body.get("object")):
        return f"an error: {quote(body)}"
    return None


def stream_failure(events: Sequence[Event]) -> str | None:
    """A tool that failed is no failure of the stream: the agent goes on, and answers."""
    for event in events:
        data = event["data"]
        if _names_failure(event["event"]) or (isinstance(data, dict) and _has_failed(data)):
            return f"an error event: {quote(data)}"
        if isinstance(data, str) and data.startswith("[ERROR]"):
            return f"an error event: {quote(data)}"
    return None


def is_filter(body: Any) -> bool:
    """Some providers report their content filter as an error."""
    match body:
        case {"error": {"code": code}} | {"type": "error", "code": code}:
            return code in _FILTER_CODES
        case {"response": {"error": {"code": code}}}:
            return code in _FILTER_CODES
    return False


def _names_failure(name: Any) -> bool:
    return isinstance(name, str) and _FAILED.fullmatch(name) is not None


def _has_failed(data: dict[str, Any]) -> bool:
    kinds = [data.get(key) for key in ("type", "event", "object")]
    if any(map(_names_failure, kinds)):
        return True
    if "tool" in str(kinds).lower() or any(map(data.get, _TOOL_KEYS)):
        return False
    match data:
        case {"choices": [{"finish_reason": reason}, *_]} if reason in _BROKEN_OFF:
            return True
        case {"finishReason": reason} | {"finish_reason": reason} if reason in _BROKEN_OFF:
            return True
        case {"response": {"status": status}} | {"status": status} if _names_failure(status):
            return True
        case {"event": "workflow_finished", "data": {"status": "failed"}}:
            return True
    return bool(data.get("error") or data.get("errors"))
