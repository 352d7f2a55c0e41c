"""The mistakes in a project file that no single value shows."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from claimc.project.codes import ProjectCode
from claimc.project.entries import Entry, Formula, Pattern, nodes
from claimc_dsl import ast
from claimc_dsl.diagnostics import Diagnostic, did_you_mean
from claimc_dsl.spans import Span
from claimc_runtime.core.redaction import VARIABLE
from claimc_runtime.network.messages import header_problem, url_problem

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_SENT = ("url", "headers", "body", "form")


def check_project(project: Entry) -> Iterator[Diagnostic]:
    for section in "models", "targets", "optimizers":
        for entry in project.get(section, {}).values():
            yield from check_addresses(entry, lambda text: None if VARIABLE.search(text) else text)
            if entry.kind == "http":
                yield from _check_request(entry)
                if start := entry.get("start"):
                    yield from _check_request(start)
                yield from _check_inputs(entry)
            if "budget" in entry.spans and "model" not in entry.spans and entry.kind == "python":
                yield ProjectCode.CONFLICT.at(
                    entry.spans["budget"],
                    "this optimizer has a `budget`, but no `model` to spend it on",
                    help="add `model`; a model that the class calls by itself can't be limited",
                )


def check_addresses(entry: Entry, resolve: Callable[[str], str | None]) -> Iterator[Diagnostic]:
    """Checks each address and header that `resolve` gives a value for. No message shows one."""
    for key in "base_url", "url", "proxy":
        if key not in entry.values:
            continue
        first, *rest = _parts(entry[key]) or ("",)
        if (start := resolve(first) if isinstance(first, str) else "") is None:
            continue
        span = entry.spans[key]
        if (rest or isinstance(first, Formula)) and not re.match(r"[^/]*//[^/?#]*[/?]", start):
            hint = "holes may stand in the path and the query, so no message can choose the host"
            yield _bad(span, "this address has a hole in its host", hint)
        elif problem := url_problem(start):
            yield _bad(span, f"`{key}` is not a usable address: {problem}")
        elif key == "base_url" and re.search(r"/chat/completions/?(\?|$)", start):
            yield _bad(span, "`base_url` ends in `/chat/completions`", "leave that part out")
    headers = {("headers", name): value for name, value in entry.get("headers", {}).items()}
    if "api_key" in entry.values:
        headers["api_key", "Authorization"] = entry["api_key"]
    for (key, name), value in headers.items():
        if not _HEADER_NAME.fullmatch(name):
            yield _bad(entry.spans[key], f"`{name}` can't be a header's name")
        text = "".join(resolve(part) or "" for part in _parts(value) if isinstance(part, str))
        if problem := header_problem(text):
            yield _bad(entry.spans[key], f"the header `{name}` can't be sent: {problem}")
    if request := entry.get("start"):
        yield from check_addresses(request, resolve)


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
            yield _bad(span, "this body is JSON inside a text", hint)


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


def _parts(value: str | Pattern) -> tuple[str | Formula, ...]:
    return value.parts if isinstance(value, Pattern) else (value,)


def _bad(span: Span, message: str, hint: str | None = None) -> Diagnostic:
    return ProjectCode.BAD_REQUEST.at(span, message, help=hint)
