"""A response's body as a JSON value, whether it is JSON, a stream of events, or plain text."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from math import isfinite
from typing import Any

from claimc_runtime.core.plain import MAX_DEPTH
from claimc_runtime.network.messages import Response, excerpt

_JSON_LINES = ("application/x-ndjson", "application/jsonl", "application/jsonlines")


def read_document(response: Response) -> Any:
    """A stream gives the list of its items. Raises `ValueError`, to complete "The server sent"."""
    content_type = response.headers.get("Content-Type", "").lower()
    media_type = content_type.partition(";")[0].strip()
    text = _decode(response.body, content_type)
    if media_type == "text/event-stream":
        return _stream([_json_or_text(data) for data in _events(text) if data != "[DONE]"])
    if media_type in _JSON_LINES:
        return _stream([parse_document(line) for line in text.split("\n") if line.strip()])
    if not text.strip():
        return None
    return parse_document(text) if media_type.endswith("json") else _json_or_text(text)


def parse_document(text: str) -> Any:
    """Strict JSON of bounded depth."""
    try:
        value = _decoder.decode(text)
    except ValueError:
        raise ValueError(f"malformed JSON: {excerpt(text)}") from None
    except RecursionError:
        pass
    else:
        if text.count("[") + text.count("{") <= MAX_DEPTH or _is_shallow(value):
            return value
    raise ValueError(f"JSON that is nested more than {MAX_DEPTH} levels deep")


def _finite(spelling: str) -> float:
    if not isfinite(number := float(spelling)):
        raise ValueError(spelling)
    return number


_decoder = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)


def _is_shallow(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        level = [part for part in level if isinstance(part, list | dict)]
        if not level:
            return True
        level = [
            item for part in level for item in (part.values() if isinstance(part, dict) else part)
        ]
    return False


def _json_or_text(text: str) -> Any:
    if text.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return parse_document(text)
    return text


def _decode(body: bytes, content_type: str) -> str:
    if declared := re.search(r'charset="?([\w-]+)', content_type):
        with suppress(LookupError, UnicodeError):
            return body.decode(declared[1], "replace").removeprefix("\ufeff")
    return body.decode(json.detect_encoding(body), "replace")


def _events(text: str) -> Iterator[str]:
    """The data of each server-sent event. A failure after the headers comes as an event."""
    for block in re.sub(r"\r\n?", "\n", text).split("\n\n"):
        lines = re.findall(r"(?m)^data: ?(.*)$", block)
        if re.search(r"(?m)^event: ?error$", block):
            raise ValueError(f"an error event: {excerpt(' '.join(lines))}")
        if lines:
            yield "\n".join(lines)


def _stream(items: list[Any]) -> list[Any]:
    """An expression that joins the items' text would make an empty reply of a failed stream."""
    if not items:
        raise ValueError("a stream with nothing in it")
    if isinstance(last := items[-1], dict) and last.get("error"):
        raise ValueError(f"a stream that ends in an error: {excerpt(str(last['error']))}")
    return items
