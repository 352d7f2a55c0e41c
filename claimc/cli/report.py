"""`claimc report`: a stored experiment, in a format for people or for other tools."""

import os
import sys
from importlib import import_module
from pathlib import Path

import click

from claimc.cli import options
from claimc.errors import UsageError
from claimc.output import terminal
from claimc.output.files import save

# Each is a module of `claimc.reports` with a `render`, by the suffixes of its files.
_FORMATS = {
    "html": (".html", ".htm"),
    "markdown": (".md", ".markdown"),
    "junit": (".xml",),
    "sarif": (".sarif", ".sarif.json"),
    "csv": (".csv",),
    "json": (".json",),
}


@click.command("report")
@click.argument("experiment", required=False)
@options.results
@click.option(
    "--format",
    type=click.Choice(list(_FORMATS)),
    help="[default: by the suffix of FILE; markdown on stdout]",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, dir_okay=False, readable=False),
    metavar="FILE",
    help="Write to this file instead of stdout.",
)
def command(experiment: str | None, results: Path, format: str | None, output: Path | None) -> None:
    """Write a report of stored results.

    EXPERIMENT is a number or a name; by default the latest. The exit code is 0 once the report is
    written, whatever its verdict.

    \b
    Examples:
      claimc report -o report.html
      claimc report nightly --format sarif
    """
    from claimc.reports.report import Report
    from claimc_runtime.results.store import Store

    if output == Path("-"):
        output = None
    render = import_module(f"claimc.reports.{format or _format_of(output)}").render
    with Store.open(results) as store:
        report = Report(store, store.experiment(experiment))
        if output and os.path.realpath(output).startswith(os.path.realpath(store.path)):
            raise UsageError(f"{output} belongs to the store; write the report to another file")
        pieces = (piece.encode() for piece in render(report))
        if output is None:
            sys.stdout.buffer.writelines(pieces)
            sys.stdout.buffer.flush()
        else:
            save(output, pieces)
            terminal.err(f"wrote {output}: {report.label}, {report.verdict}")
    if not report.experiment.complete:
        terminal.err(f"warning: {report.caveats[0]}")


def _format_of(output: Path | None) -> str:
    if output is None:
        return "markdown"
    for name, suffixes in _FORMATS.items():
        if output.name.lower().endswith(suffixes):
            return name
    raise UsageError(
        f"the name {output} doesn't tell the format; give --format {'|'.join(_FORMATS)}"
    )
