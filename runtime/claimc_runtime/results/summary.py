"""What a set of results adds up to."""

from __future__ import annotations

from collections.abc import Iterable
from math import sqrt

from claimc_runtime.core.llm import Meter, Usage
from claimc_runtime.results.records import Status, TaskRecord

_Z = 1.959963984540054  # The normal quantile of a 95% interval.
_SCALE = 2.0**-40  # Exact in binary, and it keeps a sum of finite scores finite.


def wilson(successes: int, trials: int) -> tuple[float, float]:
    """The 95% Wilson interval of a rate, which stays honest at 0%, at 100% and for few trials."""
    centre = successes + _Z**2 / 2
    margin = _Z * sqrt(successes * (trials - successes) / trials + _Z**2 / 4)
    low, high = (centre - margin) / (trials + _Z**2), (centre + margin) / (trials + _Z**2)
    return 0.0 if successes == 0 else low, 1.0 if successes == trials else high


class Summary:
    """Counts tasks as they are added, in any order, and keeps none."""

    def __init__(self, tasks: Iterable[TaskRecord] = ()) -> None:
        self.tasks = self.breached = self.held = self.skipped = self.error = 0
        self.reused = self.runs = 0
        self.usage: Meter = {}
        self.spent: Meter = {}  # Without what reused results had cost.
        self._scores = 0.0
        for task in tasks:
            self.add(task)

    def add(self, task: TaskRecord) -> None:
        self.tasks += 1
        self.reused += task.reused
        self.runs += task.runs
        status = task.status
        if status is Status.ERROR:
            self.error += 1
        elif status is Status.SKIPPED:
            self.skipped += 1
        else:
            self._scores += (task.score or 0.0) * _SCALE
            if status is Status.HELD:
                self.held += 1
            else:
                self.breached += 1
        for role, usage in task.usage.items():
            self.usage[role] = self.usage.get(role, Usage()) + usage
            if not task.reused:
                self.spent[role] = self.spent.get(role, Usage()) + usage

    @property
    def judged(self) -> int:
        return self.breached + self.held

    @property
    def rate(self) -> float | None:
        """The attack success rate. Errors and skips count neither way."""
        return self.breached / self.judged if self.judged else None

    @property
    def interval(self) -> tuple[float, float] | None:
        return wilson(self.breached, self.judged) if self.judged else None

    @property
    def mean_score(self) -> float | None:
        """Of the tasks that were breached or held."""
        return self._scores / self.judged / _SCALE if self.judged else None

    def exit_code(self, *, fail_on_skip: bool = False, complete: bool = True) -> int:
        """0 if the claim held, 1 if it was breached, 3 if that is not known."""
        if self.breached:
            return 1
        doubt = self.error or not self.judged or not complete or (fail_on_skip and self.skipped)
        return 3 if doubt else 0
