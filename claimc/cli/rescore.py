"""`claimc rescore`: stored runs, judged again by today's specs."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from claimc.cli import options
from claimc.output import terminal
from claimc.output.words import counted

if TYPE_CHECKING:
    from claimc.rescoring.rescore import Changed

_ROWS = 50


@click.command("rescore")
@options.paths
@options.results
@click.option(
    "--from",
    "source",
    metavar="EXPERIMENT",
    help="Judge the runs of this experiment.  [default: each task's latest]",
)
@options.params
@options.tasks
@options.tags
@options.config
@options.name
@options.format
@options.every_row
@options.fail_on_skip
def command(
    paths: tuple[str, ...],
    results: Path,
    source: str | None,
    params: dict[str, str],
    tasks: tuple[str, ...],
    tags: tuple[str, ...],
    config: Path | None,
    name: str | None,
    format: str,
    every_row: bool,
    fail_on_skip: bool,
) -> None:
    """Judge stored runs again, with today's predicates.

    No target, attacker or judge is called. A task that the stored runs can't decide is an error,
    with the reason. The output and the exit code are those of `claimc run`.

    \b
    Example:
      claimc rescore specs/refunds.task
    """
    from claimc.claims.loading import load_claim
    from claimc.rescoring.history import attacks
    from claimc.rescoring.rescore import rescore
    from claimc.running.display import print_results
    from claimc.running.loop import run_loop
    from claimc_runtime.results.store import Store

    with Store.open(results) as store:
        history = attacks(store, source)
        seed = history[0].seed  # The folder's, unless that run was given its own.
        loaded = load_claim(paths, seed=seed, params=params, tasks=tasks, tags=tags, config=config)
        if loaded.warnings:
            terminal.err(loaded.warnings.rstrip("\n"))
        experiment, changed = run_loop(lambda: rescore(store, history, loaded, params, name))
        summary = print_results(
            experiment,
            lambda: store.tasks(experiment),
            format,
            every_row=every_row,
            fail_on_skip=fail_on_skip,
            extra={"changed": [change._asdict() for change in changed]},
        )
    if format == "text":
        _print_changes(changed, every_row)
    sys.exit(summary.exit_code(fail_on_skip=fail_on_skip))


def _print_changes(changed: list[Changed], every_row: bool) -> None:
    if not changed:
        terminal.out("\nNo verdict changed.")
        return
    terminal.out(f"\n{counted(len(changed), 'verdict')} changed:")
    for change in changed if every_row else changed[:_ROWS]:
        terminal.out(f"  {terminal.one_line(change.id, 200)}  ({change.before} -> {change.after})")
    if not every_row and len(changed) > _ROWS:
        terminal.out(f"  ({len(changed) - _ROWS:,} more; --all lists every one)")
