"""`kind: http`: the user's own app."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from claimc.kinds import BuiltTarget, Catalog, Entry, Key, Kind, MapOf, Record, Text
from claimc.project.addresses import check_address, check_headers, unsafe
from claimc.project.codes import ProjectCode
from claimc.project.entries import Pattern, nodes
from claimc.project.keys import LINK
from claimc.project.registry import Resolve
from claimc.project.shapes import Expression, Template
from claimc_dsl import ast
from claimc_dsl.diagnostics import Diagnostic, did_you_mean
from claimc_dsl.schema import OneOf

# What an `http` target's holes and expressions can name.
START_NAMES = ("session", "config")
MESSAGE_NAMES = (*START_NAMES, "message", "history", "start", "previous")
RESPONSE_NAMES = ("response",)

_SENT = ("url", "headers", "body", "form")


def _request(names: tuple[str, ...]) -> dict[str, Key]:
    return {
        "url": Key(
            Template(names),
            "Where to send the request. Holes are percent-encoded.",
            required=True,
            variables=True,
            aliases=("base_url", "endpoint"),
        ),
        "method": Key(OneOf(("POST", "GET", "PUT", "PATCH")), "The HTTP method. Default: POST."),
        "headers": Key(MapOf(Template(names)), "The request's headers.", variables=True),
        "body": Key(
            Template(names, json=True),
            "The body, sent as JSON. A text that is one hole keeps that value's type.",
            variables=True,
            aliases=("json", "data", "payload"),
        ),
        "form": Key(
            MapOf(Template(names)), "Form fields to send in place of `body`.", variables=True
        ),
    }


_SLOT = Record(
    "a config slot",
    {
        "description": Key(Text(), "What the slot is for. Matchers search this.", required=True),
        "default": Key(Text(blank=True), "Its value where a task sets none. Default: empty."),
    },
    short="description",
)

_KEYS = {
    **_request(MESSAGE_NAMES),
    "reply": Key(
        Expression(RESPONSE_NAMES),
        "An expression over `response` that gives the assistant's text.",
        required=True,
        aliases=("response", "output", "answer"),
    ),
    "calls": Key(
        Expression(RESPONSE_NAMES),
        "An expression over `response` that gives the list of tool calls.",
        aliases=("tool_calls",),
    ),
    "config": Key(MapOf(_SLOT), "The slots that tasks may set, by name."),
    "start": Key(
        Record("a `start` request", _request(START_NAMES)),
        "A request that opens each session. It also gets the target's `headers`.",
        variables=True,
    ),
    **LINK,
}


def _check(target: Entry, resolve: Resolve) -> Iterator[Diagnostic]:
    yield from check_address(target, "proxy", resolve)
    for request in filter(None, (target, target.get("start"))):
        yield from check_address(request, "url", resolve)
        yield from check_headers(request, resolve)
        yield from _check_request(request)
    yield from _check_inputs(target)


def _check_request(request: Entry) -> Iterator[Diagnostic]:
    spans = request.spans
    if "body" in spans and "form" in spans:
        message = "a request can't have both `body` and `form`"
        yield ProjectCode.CONFLICT.at(spans["form"], message)
    elif request.get("method") == "GET" and (span := spans.get("body") or spans.get("form")):
        hint = "put the values in the address, as in `?q={{ message }}`"
        yield ProjectCode.CONFLICT.at(span, "a GET request has no body", help=hint)
    match request.get("body"):
        case Pattern([str(first), *_], span) if first.lstrip().startswith(("{", "[")):
            hint = "write it as a map, without the outer quotes; values are then escaped for you"
            yield unsafe(span, "this body is JSON inside a text", hint)


def _check_inputs(target: Entry) -> Iterator[Diagnostic]:
    """An attack or a planted secret that never reaches the app would make every task hold."""
    slots = target.get("config", {})
    asked = list(nodes(target.pick(*_SENT)))
    sent = [*asked, *nodes(target.get("start"))]
    used = [(slot, node) for node in sent if (slot := _slot_of(node)) is not None]
    for slot, node in used:
        if slot not in (*slots, "user_prompt") and (slots or "config" not in target.spans):
            yield ProjectCode.UNKNOWN_SLOT.at(
                node.span,
                f"this target has no config slot `{slot}`",
                help=did_you_mean(slot, slots) or f"declare it: `config: {{{slot}: What it is.}}`",
            )
    if not target.sound or any(slot not in (*slots, "user_prompt") for slot, _ in used):
        return  # What seems unused may stand in the part that is wrong.
    if not any(isinstance(n, ast.Name) and n.text in ("message", "history") for n in asked):
        yield ProjectCode.UNUSED_INPUT.at(
            target.span,
            "this target never sends the attacker's message",
            help='put it in the request, as in `body: {text: "{{ message }}"}`',
        )
    if sum(isinstance(n, ast.Name) and n.text == "config" for n in sent) > len(used):
        return  # `config` is also sent whole, or by a computed key.
    for slot in slots:
        if slot != "user_prompt" and slot not in dict(used):
            yield ProjectCode.UNUSED_INPUT.at(
                slots[slot].span,
                f"the slot `{slot}` is never sent to the app",
                "what a task sets here would be lost",
                f"put `{{{{ config.{slot} }}}}` in the request, or remove the slot",
            )


def _slot_of(node: ast.Expr) -> str | None:
    match node:
        case ast.Access(ast.Name("config"), ast.Text() as key):
            return key.literal
    return None


def _build(entry: Entry, catalog: Catalog) -> BuiltTarget:
    from claimc.project.requests import request_maker, start_maker
    from claimc_runtime.network.server import Server
    from claimc_runtime.targets.http import App, HttpTarget

    slots: dict[str, Entry] = entry.get("config", {})
    start, calls = entry.get("start"), entry.get("calls")
    app = App(
        server=Server(catalog.link(entry), harmless=False),
        message=request_maker(entry),
        reply=entry["reply"].compute,
        calls=calls and calls.compute,
        start=start and start_maker(start, entry.get("headers", {})),
        slots={name: slot["description"] for name, slot in slots.items() if name != "user_prompt"},
        defaults={name: slot.get("default", "") for name, slot in slots.items()},
    )
    return BuiltTarget(partial(HttpTarget, app), HttpTarget.default_scope, remote=True)


HTTP = Kind(
    "Your own app, over HTTP.",
    _build,
    _KEYS,
    check=_check,
    source=[f"claimc_runtime.targets.{name}" for name in ("http", "conversation", "tool_calls")],
)
