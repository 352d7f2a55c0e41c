"""`claimc list`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from claimc.cli import options
from claimc.output import terminal
from claimc.output.words import counted

if TYPE_CHECKING:
    from claimc.claims.loading import Checked


@click.command("list")
@click.argument("paths", nargs=-1, type=click.Path())
@options.params
@options.tasks
@options.tags
@options.config
@options.format
def command(
    paths: tuple[str, ...],
    params: dict[str, str],
    tasks: tuple[str, ...],
    tags: tuple[str, ...],
    config: Path | None,
    format: str,
) -> None:
    """List the tasks of specs. With no path, list all that is shipped.

    \b
    Example:
      claimc list --tag owasp:llm07
    """
    from claimc.claims.loading import check, open_files, select
    from claimc_compiler.files import BUILTIN, shipped_names

    shipped = [BUILTIN + name for name in shipped_names()]
    checked = check(paths or shipped, open_files(config), params=params)
    checked.require_ok()
    listed = [
        {
            "id": getattr(task, "id", type(task).__name__),
            "file": task.blueprint.origin.path if hasattr(task, "blueprint") else "",
            "goal": task.goal.description,
            "tags": list(getattr(task, "tags", ())),
        }
        for task in select(checked.tasks, tasks, tags)
    ]
    libraries = {} if tasks or tags else _libraries(checked)
    if format == "json":
        click.echo(json.dumps({"format": 1, "tasks": listed, "libraries": libraries}))
        return
    lines, file = [], None
    for task in listed:
        if task["file"] != file:
            file = task["file"]
            lines += ["", file.partition("/")[0] if file.startswith(BUILTIN) else file]
        labels = f" [{', '.join(task['tags'])}]" if task["tags"] else ""
        lines.append(f"  {terminal.one_line(task['id'] + labels, 200)}")
        lines.append(f"      {terminal.one_line(task['goal'], 200)}")
    if libraries:
        lines += ["", "libraries, for `use`"]
        lines += (f"  {name}: {', '.join(names)}" for name, names in libraries.items())
    terminal.out("\n".join([*lines[1:], "", counted(len(listed), "task")]))


def _libraries(checked: Checked) -> dict[str, list[str]]:
    """The files that have no task, and the names that each offers."""
    return {
        unit.file.name: unit.offered
        for program in checked.programs
        for unit in program.specs
        if not unit.tasks
    }
