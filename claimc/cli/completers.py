"""What a shell may offer next. Click knows the commands and options; this adds our own names."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from copy import copy
from functools import partial
from glob import escape, glob
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.shell_completion import CompletionItem, ShellComplete, split_arg_string

from claimc.cli import COMMANDS

if TYPE_CHECKING:
    from claimc.project.shapes import Section

_CURSOR = "\0"


def complete(root: click.Group, line: str) -> tuple[str, list[CompletionItem]]:
    """The value that `line` ends in, and what could stand there. No class is imported for it."""
    *words, typed = split_arg_string(line + _CURSOR)
    typed = typed.removesuffix(_CURSOR)
    context = click.Context(root)
    needed = [name for name in COMMANDS if name in words[1:2]] or COMMANDS  # Each is an import.
    commands = {n: _knowing(found) for n in needed if (found := root.get_command(context, n))}
    group = click.Group(
        commands=commands, params=root.params, context_settings=root.context_settings
    )
    items = ShellComplete(group, {}, "claimc", "").get_completions(words[1:], typed)
    return typed.partition("=")[2] if typed.startswith("--") and "=" in typed else typed, items


def _knowing(command: click.Command) -> click.Command:
    """A copy whose parameters can complete the names that they take."""
    command = copy(command)
    command.params = [copy(param) for param in command.params]
    for param in command.params:
        offer = _OFFERS.get(param.name or "")
        if offer is not None and (command.name, param.name) != ("fmt", "paths"):
            param.type = _Completing(offer)
    return command


class _Completing(click.types.StringParamType):
    def __init__(self, offer: Callable[[click.Context, str], list[CompletionItem]]) -> None:
        self._offer = offer

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        return self._offer(ctx, incomplete)


def _specs(ctx: click.Context, typed: str) -> list[CompletionItem]:
    """Files come first, so `builtin:` is offered once none of them fits."""
    from claimc_compiler.files import BUILTIN, shipped_names

    shipped = _starting(typed, (BUILTIN + name for name in shipped_names()))
    return shipped if shipped and not glob(escape(typed) + "*") else [CompletionItem(typed, "file")]


def _entries(section: Section, ctx: click.Context, typed: str) -> list[CompletionItem]:
    from claimc.project.registry import KINDS

    built_in = KINDS[section].standalone() if section in KINDS else []
    return _starting(typed, [*_declared(section, ctx.params.get("config")), *built_in])


def _declared(section: Section, config: Path | None) -> list[str]:
    """The names in the project file, whatever else is wrong with their entries."""
    from claimc.project import chosen_file
    from claimc_dsl import yaml_tree
    from claimc_dsl.diagnostics import DiagnosticError
    from claimc_dsl.source import decode

    path = chosen_file(config if isinstance(config, Path) else None)
    if path is None or not path.is_file():
        return []
    try:
        root = yaml_tree.compose(decode(path.read_bytes(), path.name), path.name)
    except (OSError, DiagnosticError):
        return []
    entries = root.get(section) if isinstance(root, yaml_tree.Mapping) else None
    if not isinstance(entries, yaml_tree.Mapping):
        return []
    return [key.text for key, _ in entries.entries if key.text.isprintable()]


def _starting(typed: str, names: Iterable[str]) -> list[CompletionItem]:
    return [CompletionItem(name) for name in dict.fromkeys(names) if name.startswith(typed)]


_OFFERS: dict[str, Callable[[click.Context, str], list[CompletionItem]]] = {
    "path": _specs,
    "paths": _specs,
    "target": partial(_entries, "targets"),
    "optimizer": partial(_entries, "optimizers"),
    "judge": partial(_entries, "models"),
}
