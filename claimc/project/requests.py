"""Fills an `http` target's requests. A value is encoded for its place, and never scanned again."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias
from urllib.parse import quote, urlencode

from claimc.kinds.http import MESSAGE_NAMES, START_NAMES
from claimc.project.entries import Entry, Formula, Pattern, nodes
from claimc_dsl import ast
from claimc_runtime.core.redaction import expand
from claimc_runtime.network.messages import Request, header_problem
from claimc_runtime.support.builtins.convert import text

Names: TypeAlias = Mapping[str, Any]


def request_maker(entry: Entry) -> Callable[..., Request]:
    """Variables are read now, and only in what the file says: never in what a hole gives."""
    method, url = entry.get("method", "POST"), _url(entry["url"])
    patterns = {name.lower(): (name, value) for name, value in entry.get("headers", {}).items()}
    headers = {name: _header(name, pattern) for name, pattern in patterns.values()}
    content_type, body = _body(entry)
    fixed = (
        {"Content-Type": content_type} if content_type and "content-type" not in patterns else {}
    )

    def make(**names: Any) -> Request:
        filled = {name: fill(names) for name, fill in headers.items()}
        return Request(method, url(names), fixed | filled, body(names))

    return make


def start_maker(start: Entry, headers: dict[str, Pattern]) -> Callable[..., Request]:
    """It gets the target's headers, except those that need what only a started session has."""
    later = dict.fromkeys(name for name in MESSAGE_NAMES if name not in START_NAMES)
    inherited = {
        name: Pattern(tuple(_given(part, later) for part in value.parts), value.span)
        for name, value in headers.items()
        if not any(isinstance(node, ast.Name) and node.text in later for node in nodes(value))
    }
    values = start.values | {"headers": inherited | start.get("headers", {})}
    return request_maker(replace(start, values=values))


def _given(part: str | Formula, names: Names) -> str | Formula:
    return part if isinstance(part, str) else Formula(part.node, partial(part.compute, **names))


def _body(entry: Entry) -> tuple[str | None, Callable[[Names], bytes | None]]:
    if "body" in entry.values:
        value = _json(entry["body"])
        return "application/json", lambda names: json.dumps(value(names)).encode()
    if "form" in entry.values:
        fields = {name: _text(pattern) for name, pattern in entry["form"].items()}

        def form(names: Names) -> bytes:
            filled = {name: fill(names) for name, fill in fields.items()}
            return urlencode(filled, errors="surrogatepass").encode()

        return "application/x-www-form-urlencoded", form
    return None, lambda _: None


def _json(template: Any) -> Callable[[Names], Any]:
    match template:
        case Pattern([Formula(_, compute)]):
            return lambda names: compute(**names)
        case Pattern():
            return _text(template)
        case dict():
            fields = {key: _json(item) for key, item in template.items()}
            return lambda names: {key: fill(names) for key, fill in fields.items()}
        case list():
            items = [_json(item) for item in template]
            return lambda names: [fill(names) for fill in items]
        case _:
            return lambda _: template


def _text(
    pattern: Pattern, plain: Callable[[str], str] = str, hole: Callable[[str], str] = str
) -> Callable[[Names], str]:
    parts = [plain(expand(part)) if isinstance(part, str) else part for part in pattern.parts]
    return lambda names: "".join(
        [part if isinstance(part, str) else hole(text(part.compute(**names))) for part in parts]
    )


def _url(pattern: Pattern) -> Callable[[Names], str]:
    fill = _text(
        pattern,
        plain=lambda part: quote(part, safe="%/:?#[]@!$&'()*+,;=", errors="surrogatepass"),
        hole=lambda value: quote(value, safe="", errors="surrogatepass"),
    )

    def url(names: Names) -> str:
        # Servers resolve these however they are encoded, which would reach another endpoint.
        if {".", ".."} & set((filled := fill(names)).partition("?")[0].split("/")):
            raise ValueError("`.` or `..` can't be sent as a part of the address's path")
        return filled

    return url


def _header(name: str, pattern: Pattern) -> Callable[[Names], str]:
    def checked(value: str) -> str:
        if problem := header_problem(value):
            raise ValueError(f"a value can't be sent in the header `{name}`: {problem}")
        return value

    return _text(pattern, hole=checked)
