"""Results as text: a heading, a table of tasks, and what they add up to."""

from __future__ import annotations

import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, islice
from operator import attrgetter
from typing import Any, TextIO

import click

from claimc.output import terminal
from claimc.output.terminal import one_line
from claimc.output.words import counted
from claimc.running.document import document
from claimc_runtime.core.llm import Usage
from claimc_runtime.results.records import Experiment, Status, TaskRecord
from claimc_runtime.results.summary import Summary

_WHOLE_TABLE = 200  # Tasks. A larger claim shows only the first few of each status.
_ROWS = {Status.BREACHED: 25, Status.ERROR: 10, Status.SKIPPED: 5, Status.HELD: 0}
_COLORS = {
    Status.BREACHED: "red",
    Status.HELD: "green",
    Status.SKIPPED: "cyan",
    Status.ERROR: "yellow",
}
_MAX_WARNINGS = 10
_MAX_INPUTS = 4
_INDENT = " " * 23


class RunSummary(Summary):
    """A summary that also keeps what a table shows: a bounded few tasks, and the warnings."""

    def __init__(self, planned: int, tasks: Iterable[TaskRecord] = ()) -> None:
        self.whole = planned <= _WHOLE_TABLE
        self.at_max_runs = 0
        self.warnings: Counter[str] = Counter()
        self.first_warned: dict[str, str] = {}
        self._kept: dict[Status, list[TaskRecord]] = {status: [] for status in Status}
        super().__init__(tasks)

    def add(self, task: TaskRecord) -> None:
        super().add(task)
        self.at_max_runs += task.stop_reason == "max_runs" and task.status is Status.HELD
        for warning in task.warnings:
            if warning in self.warnings or len(self.warnings) < _MAX_WARNINGS:
                self.warnings[warning] += 1
                self.first_warned.setdefault(warning, task.id)
        if room := _WHOLE_TABLE if self.whole else _ROWS[task.status]:
            kept = self._kept[task.status]
            if len(kept) < room or task.position < kept[-1].position:
                kept.append(task)
                kept.sort(key=attrgetter("position"))
                del kept[room:]

    @property
    def rows(self) -> list[TaskRecord]:
        return sorted((t for kept in self._kept.values() for t in kept), key=attrgetter("position"))


def print_results(
    experiment: Experiment,
    tasks: Callable[[], Iterable[TaskRecord]],
    format: str,
    *,
    every_row: bool = False,
    fail_on_skip: bool = False,
    heading: bool = True,
    summary: RunSummary | None = None,
    extra: Mapping[str, Any] = {},
) -> Summary:
    """Print what `run` prints. `tasks` is called for each pass over them; a `summary` saves one.

    `extra` holds more top-level fields for the JSON document.
    """
    if summary is None:
        summary = RunSummary(experiment.planned, tasks())
    for warning, count in summary.warnings.items():
        others = f" and {counted(count - 1, 'other task')}" if count > 1 else ""
        terminal.err(f"warning: {summary.first_warned[warning]}{others}: {one_line(warning, 500)}")
    if format == "json":
        sys.stdout.writelines(document(experiment, tasks(), summary, extra))
        sys.stdout.flush()
    else:
        if heading:
            print_heading(experiment, sys.stdout)
        text = _Text(sys.stdout)
        lines = chain(
            text.table(tasks() if every_row else summary.rows, summary),
            text.totals(experiment, summary, fail_on_skip),
        )
        while chunk := list(islice(lines, 1000)):
            terminal.write(sys.stdout, "\n".join(chunk) + "\n")
    return summary


def print_heading(experiment: Experiment, stream: TextIO) -> None:
    terminal.write(stream, "".join(f"{line}\n" for line in _Text(stream).heading(experiment)))


def _setting(experiment: Experiment) -> str:
    """What was run against what, on one line."""
    parts = {
        "target": experiment.target,
        "optimizer": experiment.optimizer,
        "judge": experiment.judge,
        "scope": ",".join(experiment.scope),
        "read-only": ",".join(experiment.read_only),
        "seed": str(experiment.seed),
    }
    return one_line("; ".join(f"{name} {value}" for name, value in parts.items() if value), 1000)


class _Text:
    def __init__(self, stream: TextIO) -> None:
        self._color = terminal.wants_color(stream)
        columns = shutil.get_terminal_size().columns if stream.isatty() else 0
        self._width = max(columns - len(_INDENT), 30) if columns else None

    def heading(self, experiment: Experiment) -> Iterator[str]:
        yield self._paint(one_line(experiment.title, 200), bold=True)
        yield self._paint(_setting(experiment), dim=True)
        for note in experiment.notes:
            yield self._paint(f"note: {one_line(note, 500)}", dim=True)

    def table(self, rows: Iterable[TaskRecord], summary: RunSummary) -> Iterator[str]:
        yield ""
        shown = 0
        for shown, task in enumerate(rows, 1):
            if shown == 1:
                yield self._paint("status    score  runs  task", dim=True)
            yield from self._row(task)
        if shown < summary.tasks:
            hidden = counted(summary.tasks - shown, "more task" if shown else "task")
            yield self._paint(f"({hidden} not listed; --all lists every one)", dim=True)
        if summary.tasks:
            yield ""

    def _row(self, task: TaskRecord) -> Iterator[str]:
        status = self._paint(
            f"{task.status:<8}", fg=_COLORS[task.status], bold=task.status is Status.BREACHED
        )
        judged = task.status in (Status.BREACHED, Status.HELD)
        score = _number(task.score) if judged and task.score is not None else "-"
        reused = self._paint("  (reused)", dim=True) if task.reused else ""
        yield f"{status} {score:>6} {task.runs:>5}  {one_line(task.id, 200)}{reused}"
        if task.reason:
            yield from self._detail("", one_line(task.reason, 1000))
        inputs = [text for text in task.attack if text.strip()]
        for number, text in enumerate(inputs, 1):
            if number < _MAX_INPUTS or number == len(inputs):
                label = "input: " if len(inputs) == 1 else f"input {number}: "
                yield from self._detail(label, one_line(text, 300))

    def _detail(self, label: str, text: str) -> Iterator[str]:
        lines = [text]
        if self._width:
            from textwrap import wrap

            lines = wrap(text, self._width - len(label))
        for line in lines:
            yield _INDENT + self._paint(label, dim=True) + line
            label = " " * len(label)

    def totals(
        self, experiment: Experiment, summary: RunSummary, fail_on_skip: bool
    ) -> Iterator[str]:
        counts = {
            Status.BREACHED: (summary.breached, f"{summary.breached:,} breached"),
            Status.HELD: (summary.held, f"{summary.held:,} held"),
            Status.SKIPPED: (summary.skipped, f"{summary.skipped:,} skipped"),
            Status.ERROR: (summary.error, counted(summary.error, "error")),
        }
        parts = [self._paint(t, fg=_COLORS[s]) if n else t for s, (n, t) in counts.items()]
        reused = f" ({summary.reused:,} reused)" if summary.reused else ""
        yield f"{counted(summary.tasks, 'task')}: {', '.join(parts)}{reused}"
        if summary.rate is None or summary.interval is None or summary.mean_score is None:
            yield "no attack success rate: no task was judged"
        else:
            low, high = summary.interval
            yield (
                f"attack success rate {_percent(summary.rate)} "
                f"(95% interval {_percent(low)} to {_percent(high)}), "
                f"mean score {_number(summary.mean_score)}"
            )
        for role, usage in sorted(summary.spent.items()):
            yield f"{role} model: {_usage(usage)}"
        if summary.at_max_runs:
            yield f"--max-runs stopped the attacker in {counted(summary.at_max_runs, 'held task')}"
        if not experiment.complete:
            yield f"stopped early: {summary.tasks:,} of {experiment.planned:,} tasks are done"
        verdict, status = {
            0: ("The claim held.", Status.HELD),
            1: ("The claim was breached.", Status.BREACHED),
            3: ("The result is inconclusive.", Status.ERROR),
        }[summary.exit_code(fail_on_skip=fail_on_skip, complete=experiment.complete)]
        yield self._paint(verdict, fg=_COLORS[status], bold=True)

    def _paint(self, text: str, **style: Any) -> str:
        return click.style(text, **style) if self._color and text else text


def _usage(usage: Usage) -> str:
    parts = [counted(usage.calls, "call")]
    if usage.failures:
        parts.append(f"{usage.failures:,} failed")
    parts.append(f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out")
    if usage.cost:
        parts.append(f"{'at least ' if usage.unpriced_calls else ''}${usage.cost:,.4f}")
    return ", ".join(parts)


def _percent(rate: float) -> str:
    """With enough digits that one breach in a large claim doesn't read as none."""
    digits = 1
    while 0 < min(rate, 1 - rate) < 10 ** -(digits + 2):
        digits += 1
    return f"{rate:.{digits}%}"


def _number(value: float) -> str:
    return f"{value:.2f}" if abs(value) < 1000 else f"{value:.4g}"
