"""`claimc test`."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import click

from claimc.cli import options
from claimc.errors import UsageError
from claimc.output import terminal

_SHOWN_PER_EXAMPLE = 3


@click.command("test")
@options.paths
@options.params
@options.tasks
@options.tags
@click.option("--seed", type=int, default=0, show_default=True, help="The seed of the canaries.")
@options.config
@options.format
def command(
    paths: tuple[str, ...],
    params: dict[str, str],
    tasks: tuple[str, ...],
    tags: tuple[str, ...],
    seed: int,
    config: Path | None,
    format: str,
) -> None:
    """Run the `example` blocks of specs, with no target and no model.

    \b
    Example:
      claimc test claims/
    """
    from claimc.claims.loading import check, open_files, select
    from claimc.testing.examples import cases, describe

    if compiled := next((path for path in paths if path.endswith(".py")), None):
        raise UsageError(f"{compiled} is a compiled module, which has no examples; name its spec")
    checked = check(paths, open_files(config), seed=seed, params=params, examples=True)
    checked.require_ok()
    terminal.write(sys.stderr, checked.report(color=terminal.wants_color(sys.stderr)))
    chosen = {type(task) for task in select(checked.tasks, tasks, tags)}
    results: list[dict[str, Any]] = []
    for case in (case for case in cases(checked) if type(case.tasks[0]) in chosen):
        outcomes = list(case.run())
        failures = [(name, failure) for name, failure in outcomes if failure is not None]
        results += (
            {
                "task": name,
                "example": case.title,
                "passed": failure is None,
                "failure": failure and describe(failure, checked.files),
            }
            for name, failure in outcomes
        )
        if format == "json":
            continue
        times = f" ({len(outcomes):,} instances)" if len(outcomes) > 1 else ""
        if not failures:
            terminal.out(f"ok    {case.task_id}: {case.title}{times}")
        for name, failure in failures[:_SHOWN_PER_EXAMPLE]:
            details = describe(failure, checked.files).replace("\n", "\n      ")
            terminal.out(f"FAIL  {name}: {case.title}\n      {details}")
        if len(failures) > _SHOWN_PER_EXAMPLE:
            terminal.out(f"      ... and {len(failures) - _SHOWN_PER_EXAMPLE:,} more instances")
    failed = sum(not result["passed"] for result in results)
    summary = {"passed": len(results) - failed, "failed": failed}
    if format == "json":
        click.echo(json.dumps({"format": 1, "summary": summary, "examples": results}))
    elif results:
        terminal.out(f"\nexamples: {summary['passed']:,} ok, {failed:,} failing")
    else:
        terminal.out('no examples; add `example "..." { given ...; expect ... }` to a task')
    if failed:
        sys.exit(1)
