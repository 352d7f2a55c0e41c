"""Runs a claim's `example` blocks, for `claimc test` and the pytest plug-in."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from claimc.claims.loading import Checked
from claimc_compiler.files import Files
from claimc_runtime.support import show
from claimc_runtime.support.examples import Example, Failure, run_example


@dataclass(frozen=True)
class Case:
    """One example, and the instances of its task or benign check."""

    example: type[Example]
    tasks: Sequence[Any]

    @property
    def title(self) -> str:
        return self.example._title

    @property
    def task_id(self) -> str:
        return self.example._task.id

    @property
    def place(self) -> tuple[str, int]:
        return self.example._task.origin.path, self.example._line

    def run(self) -> Iterator[tuple[str, Failure | None]]:
        """Each instance's id, and its failure if any. An example that fits none has failed."""
        ran = False
        for outcome in run_example(self.example, self.tasks):
            ran = True
            yield outcome
        if not ran:
            yield self.task_id, Failure(*self.place, "its `if` leaves no instance to try", {})


def cases(checked: Checked) -> list[Case]:
    """The examples of a claim that was checked with `examples=True`."""
    instances: dict[type, list[Any]] = {}
    for task in (*checked.tasks, *checked.benign):
        instances.setdefault(type(task), []).append(task)
    return [
        Case(example, instances[task_class])
        for module in checked.modules
        for task_class, example in getattr(module.load(), "EXAMPLES", ())
    ]


def describe(failure: Failure, files: Files) -> str:
    """The spec's line, and the values that were involved."""
    lines = [f"{failure.path}:{failure.line}: {failure.message}"]
    lines += (
        f"  | {line.strip()}" for line in files.lines(failure.path)[failure.line - 1 : failure.line]
    )
    lines += (f"  {name} = {show(value, 400)}" for name, value in failure.values.items())
    return "\n".join(lines)
