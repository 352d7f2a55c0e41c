"""What the terminal needs to know of an experiment, gathered as its trials are committed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from claimc_runtime.control.evidence import ExperimentEvidence
from claimc_runtime.core.compiled import SEVERITIES
from claimc_runtime.core.run_warnings import RunWarning
from claimc_runtime.results.records import BenignRecord, Experiment, Status, TaskRecord
from claimc_runtime.results.summary import Summary
from claimc_runtime.results.trials import Combiner

_WHOLE_TABLE = 200  # Rows. A larger claim shows only the first few of each status.
_ROWS = {Status.BREACHED: 25, Status.ERROR: 10, Status.SKIPPED: 5, Status.HELD: 0}
_MAX_WARNINGS = 10


def is_rated_breach(task: TaskRecord) -> bool:
    return task.status is Status.BREACHED and task.severity is not None


def table_order(task: TaskRecord) -> tuple[int, int]:
    """The breaches that have a severity, worst first; then the rest, in the claim's order."""
    return task.severity_rank if is_rated_breach(task) else len(SEVERITIES), task.position


class _Rows:
    """The first rows of each status, whatever order they are added in."""

    def __init__(self, planned: int) -> None:
        self._room = dict.fromkeys(Status, _WHOLE_TABLE) if planned <= _WHOLE_TABLE else _ROWS
        self._kept: dict[Status, list[TaskRecord]] = {status: [] for status in Status}

    def add(self, task: TaskRecord) -> None:
        if room := self._room[task.status]:
            kept = self._kept[task.status]
            if len(kept) < room or table_order(task) < table_order(kept[-1]):
                kept.append(task)
                kept.sort(key=table_order)
                del kept[room:]

    def ordered(self) -> list[TaskRecord]:
        return sorted((task for kept in self._kept.values() for task in kept), key=table_order)


class RunSummary(Summary):
    """A summary that also keeps what the terminal shows: a bounded few rows and warnings."""

    def __init__(
        self,
        experiment: Experiment,
        tasks: Iterable[TaskRecord] = (),
        benign: Iterable[BenignRecord] = (),
    ) -> None:
        self.rows, self.benign_rows = _Rows(experiment.planned), _Rows(experiment.planned_benign)
        self.at_max_runs = 0
        self.messages: Counter[RunWarning] = Counter()  # How many tasks had each listed warning.
        self.first_warned: dict[RunWarning, str] = {}
        self.unlisted_warnings = 0
        self._listed_codes: set[str] = set()
        super().__init__(tasks, benign)

    def add(self, task: TaskRecord) -> None:
        super().add(task)
        self.at_max_runs += task.stop_reason == "max_runs" and task.status is Status.HELD
        self.rows.add(task)
        if task.warnings:
            self._add_warnings(task)

    def add_benign(self, check: BenignRecord) -> None:
        super().add_benign(check)
        self.benign_rows.add(check.task)
        self._add_warnings(check.task)

    def _add_warnings(self, task: TaskRecord) -> None:
        for warning in task.warnings:
            has_room = len(self.messages) < _MAX_WARNINGS or warning.code not in self._listed_codes
            if has_room or warning in self.messages:
                self.messages[warning] += 1
                self.first_warned.setdefault(warning, task.id)
                self._listed_codes.add(warning.code)
            else:
                self.unlisted_warnings += 1


class TrialCounter:
    """Counts trials for the progress display, and combines them into the summary's tasks."""

    def __init__(self, experiment: Experiment) -> None:
        self.summary = RunSummary(experiment)
        self.planned = (experiment.planned + experiment.planned_benign) * experiment.repeat
        self.unit = "task" if experiment.repeat == 1 else "trial"
        self.done = self.reused = 0
        self.statuses = dict.fromkeys(Status, 0)  # Of the tasks' trials.
        self.dollars = 0.0
        self.evidence = ExperimentEvidence()
        self._combiner = Combiner(experiment)

    def add(self, trial: TaskRecord) -> None:
        self.done += 1
        self.evidence.add(trial.evidence)
        if trial.position >= 0:
            self.statuses[trial.status] += 1
        if trial.reused:
            self.reused += 1
        elif trial.usage:
            self.dollars += sum(usage.cost for usage in trial.usage.values())
        if task := self._combiner.add(trial):
            self._count(task)

    def close(self) -> None:
        """Count the tasks of which an interruption left only some trials."""
        for task in self._combiner.unfinished():
            self._count(task)

    def _count(self, task: TaskRecord) -> None:
        if task.position < 0:
            self.summary.add_benign(BenignRecord(task))
        else:
            self.summary.add(task)
