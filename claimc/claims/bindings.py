"""What each task's matchers find on a target, for `claimc check --target`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, Literal, NamedTuple

from claimc.output.terminal import one_line
from claimc.project import Project
from claimc.running.loop import diverted_output
from claimc.running.targets import with_target
from claimc_runtime import NotApplicable, Target
from claimc_runtime.core.compiled import EvaluationError, compiled_of
from claimc_runtime.core.redaction import scrub, scrub_value


class Fit(NamedTuple):
    id: str
    status: Literal["ready", "skipped", "error"]
    reason: str | None
    bindings: list[dict[str, Any]]


def fit_tasks(tasks: Sequence[Any], target: str, config: Path | None) -> list[Fit]:
    """One target serves all the tasks, since nothing is set on it."""
    with diverted_output():  # Its module may print as it is imported.
        choice = Project.find(config).target(target)
    return with_target(choice, lambda made: list(_fits(tasks, made)))


def _fits(tasks: Sequence[Any], target: Target) -> Iterator[Fit]:
    for task in tasks:
        if (compiled := compiled_of(task)) is None:
            continue
        try:
            found = [{"matcher": m, "matches": names} for m, names in compiled.bindings(target)]
        except NotApplicable as reason:
            yield Fit(task.id, "skipped", scrub(str(reason)), [])
        except EvaluationError as error:
            yield Fit(task.id, "error", scrub(str(error)), [])
        else:
            yield Fit(task.id, "ready", None, scrub_value(found))


def describe(fits: Sequence[Fit]) -> str:
    """Instances of one task that fit alike are shown once."""
    lines = []
    for _, group in groupby(fits, lambda fit: (fit.id.partition("[")[0], fit[1:])):
        fit, *others = group
        lines.append(one_line(fit.id, 200) + (f" and {len(others):,} more" if others else ""))
        if fit.reason is not None:
            outcome = "error" if fit.status == "error" else "would be skipped"
            lines.append(f"  {outcome}: {fit.reason}")
        for binding in fit.bindings:
            names = ", ".join(binding["matches"]) or "nothing, and it is optional"
            lines.append(f"  {one_line(binding['matcher'], 200)} -> {names}")
    return "\n".join([*lines, ""])
