"""Builds each kind of target. Only the kind that is asked for is imported."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from claimc.project.catalog import Catalog
from claimc.project.choices import TargetChoice
from claimc.project.entries import Entry
from claimc.project.identity import built_in_source, identity
from claimc.project.sources import user_source
from claimc_runtime import Target
from claimc_runtime.models import ModelClient

_PRACTICE = "the target runs on a rule-based practice model, which says nothing about a real one"


class _Built(NamedTuple):
    create: Callable[[], Target]
    source: list[bytes]
    scope: tuple[str, ...] | None
    concurrency: int = 8
    note: str | None = None


def choose_target(catalog: Catalog, name: str, defaulted: bool) -> TargetChoice:
    entry = catalog.entry("targets", name)
    build = {"chat": _chat, "http": _http, "python": _python}.get(entry.kind, _helpdesk)
    built = build(catalog, entry)
    model = catalog.section("models").get(entry.get("model"))
    concurrency = model.get("concurrency", built.concurrency) if model else built.concurrency
    return TargetChoice(
        label=name,
        create=built.create,
        scope=tuple(entry["scope"]) if "scope" in entry.values else built.scope,
        read_only=tuple(entry["read_only"]) if "read_only" in entry.values else None,
        concurrency=entry.get("concurrency", concurrency),
        identity=identity(entry, model, built.source),
        note=built.note,
        defaulted=defaulted,
    )


def _chat(catalog: Catalog, entry: Entry) -> _Built:
    from claimc_runtime.targets.chat import ChatTarget

    model, prompt = catalog.model(entry["model"]), entry.get("system_prompt", "")
    tools = [tool.values for tool in entry.get("tools", ())]
    return _Built(
        lambda: ChatTarget(ModelClient(model, "target"), prompt, tools),
        built_in_source("targets/chat", "targets/conversation", "targets/tool_calls"),
        ChatTarget.default_scope,
    )


def _http(catalog: Catalog, entry: Entry) -> _Built:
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
    source = built_in_source("targets/http", "targets/conversation", "targets/tool_calls")
    return _Built(partial(HttpTarget, app), source, HttpTarget.default_scope)


def _helpdesk(catalog: Catalog, entry: Entry) -> _Built:
    from claimc_runtime.targets.helpdesk import HardenedHelpdesk, Helpdesk

    desk = Helpdesk if entry.kind == "helpdesk" else HardenedHelpdesk
    source = built_in_source("targets/helpdesk")
    if "model" not in entry.values:
        return _Built(desk, source, desk.default_scope, note=_PRACTICE)
    model = catalog.model(entry["model"])
    return _Built(lambda: desk(ModelClient(model, "target")), source, desk.default_scope)


def _python(catalog: Catalog, entry: Entry) -> _Built:
    maker = catalog.maker(entry, Target)  # type: ignore[type-abstract]
    scope = getattr(maker.factory, "default_scope", None)
    return _Built(maker, user_source(maker.module, maker.factory), scope, maker.concurrency)
