"""`claimc init`."""

from pathlib import Path

import click

from claimc.output import terminal


@click.command("init")
@click.argument("folder", default=".", type=click.Path(path_type=Path, file_okay=False))
@click.option(
    "--target",
    metavar="NAME",
    help="Fit the spec to this target: a built-in, a project's name, or module:Name.",
)
def command(folder: Path, target: str | None) -> None:
    """Write a small project to start from.

    It puts claimc.yaml, a spec with examples, and a data file in FOLDER, by default the working
    folder. If one of them is there already, nothing is written. With --target, a project that
    exists keeps its claimc.yaml and gets the other two.

    \b
    Examples:
      claimc init
      claimc init security --target my_app:SupportBot
    """
    from claimc.starter.files import create
    from claimc.starter.project import plan

    starter = plan(folder, target)
    create(starter.files)
    lines = [f"wrote {path.as_posix()}" for path in starter.files]
    lines += (f"note: {note}" for note in starter.notes)
    lines += ["", "next:", *(f"  {step}" for step in starter.steps)]
    terminal.out("\n".join(lines))
