"""Reads server-sent events as a list of `{event, data}` items.

`event` is "message" where the server names none. `data` is a JSON object or list, or else text.
A `ValueError`'s text completes the sentence "The server sent ...".
"""

from __future__ import annotations

from collections.abc import AsyncIterable, AsyncIterator
from typing import TYPE_CHECKING, Any, TypedDict

from claimc_runtime.network.json_values import json_or_text
from claimc_runtime.network.messages import excerpt

if TYPE_CHECKING:
    import httpx2

DONE = "[DONE]"
"""The end marker of OpenAI's streams, and of the many that copy them."""

# The standard drops a last event that lacks its blank line. Servers often omit that line, so we
# add one, and check afterwards that the event is whole.
_BLANK_LINE = b"\n\n"
_ENDING = 8  # Bytes: enough to see how the last line ends.


class StreamEvent(TypedDict):
    event: str
    data: Any


def read_events(body: str | bytes) -> list[StreamEvent]:
    data = body.encode(errors="replace") if isinstance(body, str) else body
    events = [item for event in _source(data + _BLANK_LINE) if (item := _item(event))]
    _require_whole(events[-2:], data[-_ENDING:])
    return events


async def iter_events(chunks: AsyncIterable[bytes]) -> AsyncIterator[StreamEvent]:
    """Yields each event as soon as it has arrived."""
    ending = b""

    async def terminated() -> AsyncIterator[bytes]:
        nonlocal ending
        async for chunk in chunks:
            ending = (ending + chunk)[-_ENDING:]
            yield chunk
        yield _BLANK_LINE

    latest: list[StreamEvent] = []
    async for event in _source(terminated()):
        if item := _item(event):
            latest = [*latest[-1:], item]
            yield item
    _require_whole(latest, ending)


def _source(content: bytes | AsyncIterator[bytes]) -> httpx2.EventSource:
    import httpx2

    headers = {"Content-Type": "text/event-stream; charset=utf-8-sig"}
    response = httpx2.Response(200, headers=headers, content=content)
    response.request = httpx2.Request("GET", "/")  # Only named in the library's errors.
    return httpx2.EventSource(response, max_event_size=None)


def _item(event: httpx2.ServerSentEvent) -> StreamEvent | None:
    if not event.data and event.event == "message":  # Only an `id` or a `retry`.
        return None
    return {"event": event.event, "data": json_or_text(event.data)}


def _require_whole(latest: list[StreamEvent], ending: bytes) -> None:
    """In a stream of plain text, any event may be whole: `[` is an ordinary token there."""
    if (line := ending.rpartition(b"\n")[2]) and b"data: ".startswith(line):
        raise ValueError("a stream whose last event is cut off")
    if not latest or not isinstance(data := latest[-1]["data"], str) or data.strip() == DONE:
        return
    terminated = ending.endswith((b"\n\n", b"\r\r", b"\r\n\r\n"))
    opens_json = data.lstrip().startswith(("{", "["))
    follows_json = not isinstance(latest[0]["data"], str)
    unfinished_line = not ending.endswith((b"\n", b"\r"))
    if (opens_json and (follows_json or not terminated)) or (
        follows_json and unfinished_line and not data
    ):
        raise ValueError(f"a stream whose last event is cut off: {excerpt(data)}".rstrip(": "))
