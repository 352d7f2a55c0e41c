"""`claimc check`."""

from __future__ import annotations

import atexit
import gc
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from claimc.cli import options
from claimc.output import terminal
from claimc.output.words import counted

if TYPE_CHECKING:
    from claimc.claims.bindings import Fit
    from claimc_dsl.diagnostics import Diagnostic


@click.command("check")
@options.paths
@click.option("--target", help="Also show what each matcher finds on this target.")
@options.params
@options.config
@options.format
def command(
    paths: tuple[str, ...],
    target: str | None,
    params: dict[str, str],
    config: Path | None,
    format: str,
) -> None:
    """Report every mistake in specs, without running anything.

    \b
    Example:
      claimc check claims/ --target helpdesk
    """
    from claimc.claims.loading import check, open_files

    if target is None:  # Then nothing needs finalizing, and the last collection is lost time.
        atexit.register(gc.freeze)
    checked = check(paths, open_files(config), params=params)
    fits: list[Fit] | None = None
    if target is not None and checked.ok:
        from claimc.claims.bindings import fit_tasks

        fits = fit_tasks(checked.tasks, target, config)
    if format == "json":
        click.echo(json.dumps(_document(checked.diagnostics, fits)))
    else:
        terminal.write(sys.stdout, checked.report(color=terminal.wants_color(sys.stdout)))
        if fits is not None:
            from claimc.claims.bindings import describe

            terminal.out(describe(fits))
        terminal.out(_summary(checked.diagnostics, len(checked.tasks), fits or ()))
    if not checked.ok or any(fit.status == "error" for fit in fits or ()):
        sys.exit(2)


def _summary(diagnostics: Sequence[Diagnostic], tasks: int, fits: Sequence[Fit]) -> str:
    errors = sum(diagnostic.severity == "error" for diagnostic in diagnostics)
    warnings = len(diagnostics) - errors
    errors += sum(fit.status == "error" for fit in fits)
    parts = [f"found {counted(errors, 'error')}" if errors else f"ok: {counted(tasks, 'task')}"]
    if skipped := sum(fit.status == "skipped" for fit in fits):
        parts.append(f"{skipped:,} would be skipped")
    if warnings:
        parts.append(counted(warnings, "warning"))
    return ", ".join(parts)


def _document(diagnostics: Sequence[Diagnostic], fits: Sequence[Fit] | None) -> dict[str, Any]:
    document: dict[str, Any] = {
        "format": 1,
        "diagnostics": [
            {
                "file": diagnostic.span.path,
                "line": diagnostic.span.line,
                "column": diagnostic.span.column,
                "end_line": diagnostic.span.end_line,
                "end_column": diagnostic.span.end_column,
                "severity": diagnostic.severity,
                "code": diagnostic.code,
                "message": diagnostic.message,
                "label": diagnostic.label,
                "help": diagnostic.help,
                "notes": [
                    {
                        "file": n.span.path,
                        "line": n.span.line,
                        "column": n.span.column,
                        "label": n.label,
                    }
                    for n in diagnostic.notes
                ],
            }
            for diagnostic in diagnostics
        ],
    }
    if fits is not None:
        document["tasks"] = [fit._asdict() for fit in fits]
    return document
