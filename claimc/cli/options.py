"""Options that several commands share, so that each means the same everywhere."""

from pathlib import Path

import click

DEFAULT_RESULTS = ".claimc"


def _params(ctx: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, str]:
    params: dict[str, str] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise click.BadParameter(f"write NAME=VALUE, not {pair!r}")
        if params.setdefault(name, value) != value:
            raise click.BadParameter(f"{name!r} is given twice")
    return params


def _name(ctx: click.Context, option: click.Parameter, name: str | None) -> str | None:
    if name is not None and (not name.strip() or not name.isprintable()):
        raise click.BadParameter("a name is printable text on one line")
    if name is not None and (name.isdecimal() or name == "latest"):
        raise click.BadParameter(f"{name!r} already picks an experiment; use a word")
    return name


paths = click.argument(
    "paths", nargs=-1, metavar="[PATH]...", callback=lambda ctx, argument, given: given or (".",)
)
results = click.option(
    "--results",
    type=click.Path(path_type=Path),
    default=DEFAULT_RESULTS,
    show_default=True,
    metavar="DIR",
    help="The folder of stored results.",
)
config = click.option(
    "--config",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The project file.  [default: claimc.yaml, here or above]",
)
params = click.option(
    "--param",
    "params",
    multiple=True,
    callback=_params,
    metavar="NAME=VALUE",
    help="Override a `param` of the specs. Repeatable.",
)
tasks = click.option(
    "--task",
    "tasks",
    multiple=True,
    metavar="GLOB",
    help="Only the tasks whose id matches. Repeatable.",
)
tags = click.option(
    "--tag", "tags", multiple=True, metavar="TAG", help="Only the tasks with this tag. Repeatable."
)
format = click.option(
    "--format",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help="How to print the result.",
)
name = click.option(
    "--name", callback=_name, metavar="NAME", help="Name the experiment, for `report` and `diff`."
)
every_row = click.option(
    "--all", "every_row", is_flag=True, help="List every task, even of a large claim."
)
fail_on_skip = click.option(
    "--fail-on-skip", is_flag=True, help="Exit 3, not 0, if a task was skipped."
)
