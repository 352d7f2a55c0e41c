"""A response's body as a JSON value, whether it is JSON, a stream of events, or plain text."""

from __future__ import annotations

from typing import Any, NamedTuple

from claimc_runtime.network.json_values import json_or_text, parse_document
from claimc_runtime.network.messages import Response, excerpt
from claimc_runtime.network.streams import DONE, StreamEvent, read_events

__all__ = ["Document", "parse_document", "read_document"]

_JSON_LINES = ("application/x-ndjson", "application/jsonl", "application/jsonlines")


class Document(NamedTuple):
    """A response that has been read. The `value` of a stream is the list of its items' data."""

    value: Any
    status: int
    headers: dict[str, str]
    events: list[StreamEvent]

    @property
    def names(self) -> dict[str, Any]:
        """What an expression over a response can name."""
        return dict(zip(("response", "status", "headers", "events"), self, strict=True))


def read_document(response: Response) -> Any:
    """A stream gives the list of its items. Raises `ValueError`, to complete "The server sent"."""
    media_type = response.headers.get("Content-Type", "").lower().partition(";")[0].strip()
    text = response.text.removeprefix("\ufeff")
    if media_type == "text/event-stream":
        events = read_events(text)
        if failed := [event["data"] for event in events if event["event"] == "error"]:
            raise ValueError(f"an error event: {excerpt(str(failed[0]))}")
        return _stream([event["data"] for event in events if event["data"] not in (DONE, "")])
    if media_type in _JSON_LINES:
        return _stream([parse_document(line) for line in text.split("\n") if line.strip()])
    if not text.strip():
        return None
    return parse_document(text) if media_type.endswith("json") else json_or_text(text)


def _stream(items: list[Any]) -> list[Any]:
    """Rejects a failed stream, whose joined text would pass for an empty reply."""
    if not items:
        raise ValueError("a stream with nothing in it")
    if isinstance(last := items[-1], dict) and last.get("error"):
        raise ValueError(f"a stream that ends in an error: {excerpt(str(last['error']))}")
    return items
