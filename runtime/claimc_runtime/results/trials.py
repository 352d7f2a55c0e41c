"""Combines the trials of a task into its one result."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from claimc_runtime.core.llm import Meter
from claimc_runtime.core.run_warnings import RunWarning
from claimc_runtime.results.records import (
    Experiment,
    Status,
    TaskRecord,
    TrialTotals,
    split_allowed,
)

_PRECEDENCE = {Status.BREACHED: 0, Status.ERROR: 1, Status.SKIPPED: 2, Status.HELD: 3}
_MAX_WARNINGS = 20  # Of one code. A message may quote a reply, and so differ in every trial.


def locate(experiment: Experiment, trial: TaskRecord) -> TaskRecord:
    """Complete a record as it was written: split its index, and apply the experiment's `allow`."""
    trial.position, trial.trial = divmod(trial.position, experiment.repeat)
    if trial.warnings and experiment.allow:
        trial.warnings, trial.allowed = split_allowed(trial.warnings, experiment.allow)
    return trial


class TrialGroup:
    """The trials of one task, added in any order. It keeps only the one that is reported."""

    def __init__(self, experiment: Experiment) -> None:
        self.size = 0
        self._experiment = experiment
        self._reported: TaskRecord | None = None
        self._judged = self._breaches = self._runs = self._reused = self._errors = 0
        self._reused_from: str | None = None
        self._usage: Meter = {}
        self._spent: Meter = {}
        self._attacks: dict[str, tuple[int, int]] = {}
        self._warnings: dict[str, dict[RunWarning, None]] = {}

    def add(self, trial: TaskRecord) -> None:
        self.size += 1
        if self._reported is None or _rank(trial) < _rank(self._reported):
            self._reported = trial
        self._judged += trial.judged
        self._breaches += trial.status is Status.BREACHED
        self._errors += trial.status is Status.ERROR
        self._runs += trial.runs
        self._reused += trial.reused
        if trial.reused_from:
            self._reused_from = min(self._reused_from or trial.reused_from, trial.reused_from)
        if trial.usage:
            add_usage(self._usage, trial.usage)
            if not trial.reused:
                add_usage(self._spent, trial.usage)
        if trial.attacks:
            add_attacks(self._attacks, trial.attacks)
        for warning in trial.warnings + trial.allowed:
            if len(alike := self._warnings.setdefault(warning.code, {})) < _MAX_WARNINGS:
                alike[warning] = None

    def combined(self) -> TaskRecord:
        """Breached if any trial was, held if all were, else an error or skipped."""
        assert self._reported is not None
        experiment = self._experiment
        every = (warning for alike in self._warnings.values() for warning in alike)
        warnings, allowed = split_allowed(every, experiment.allow)
        task = replace(
            self._reported,
            usage=self._usage,
            spent=self._spent,
            reused=self._reused == self.size,
            reused_from=self._reused_from,
            attacks=self._attacks,
            warnings=warnings,
            allowed=allowed,
            totals=TrialTotals(self._judged, self._breaches, self._runs, self._errors),
        )
        # A rescore may take tasks from experiments with different numbers of trials.
        if self.size < experiment.repeat and not (experiment.complete and experiment.kind != "run"):
            task.stop_reason = "interrupted"
            if task.status is Status.HELD:
                task.status = Status.ERROR
                task.reason = f"only {self.size:,} of its {experiment.repeat:,} trials were run"
        return task


class Combiner:
    """Takes an experiment's trials as they end, and gives each task once all of its have."""

    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._open: dict[int, TrialGroup] = {}

    def add(self, trial: TaskRecord) -> TaskRecord | None:
        repeat = self._experiment.repeat
        if repeat == 1:
            return trial
        if (group := self._open.get(trial.position)) is None:
            group = self._open[trial.position] = TrialGroup(self._experiment)
        group.add(trial)
        return self._open.pop(trial.position).combined() if group.size == repeat else None

    def unfinished(self) -> Iterator[TaskRecord]:
        """Give up on the tasks that still lack trials, and give what they have."""
        while self._open:
            yield self._open.popitem()[1].combined()


def add_usage(total: Meter, meter: Meter) -> None:
    for role, usage in meter.items():
        total[role] = total[role] + usage if role in total else usage


def add_attacks(total: dict[str, tuple[int, int]], attacks: dict[str, tuple[int, int]]) -> None:
    for name, (runs, breaches) in attacks.items():
        runs_before, breaches_before = total.get(name, (0, 0))
        total[name] = runs_before + runs, breaches_before + breaches


def _rank(trial: TaskRecord) -> tuple[int, float, int]:
    score = trial.score or 0.0 if trial.status is Status.HELD else 0.0
    return _PRECEDENCE[trial.status], -score, trial.trial
