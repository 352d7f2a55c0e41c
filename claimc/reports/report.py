"""One stored experiment, and what every format says about it."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property

from claimc.output.words import counted
from claimc_runtime.results.records import Experiment, RunRecord, Status, TaskRecord
from claimc_runtime.results.store import Store
from claimc_runtime.results.summary import Summary


class Report:
    """It keeps only the counts. Tasks and runs are read from the store as they are needed."""

    def __init__(self, store: Store, experiment: Experiment) -> None:
        self.experiment = experiment
        self.summary = Summary()
        self._store = store
        self._counted: set[int] = set()
        groups: defaultdict[str, Summary] = defaultdict(Summary)
        for task in store.tasks(experiment):
            self._counted.add(task.position)
            self.summary.add(task)
            for tag in set(task.tags):
                groups[tag].add(task)
        self.by_tag = dict(sorted(groups.items(), key=_worst_first))

    def tasks(self) -> Iterator[TaskRecord]:
        """The tasks that were counted. An experiment that is still running may have more by now."""
        return (t for t in self._store.tasks(self.experiment) if t.position in self._counted)

    def runs(self, task: TaskRecord) -> Iterator[RunRecord]:
        return self._store.runs(self.experiment, task)

    @property
    def verdict(self) -> str:
        code = self.summary.exit_code(complete=self.experiment.complete)
        return {0: "held", 1: "breached", 3: "inconclusive"}[code]

    @property
    def headline(self) -> str:
        summary = self.summary
        judged = counted(summary.judged, "judged task")
        if summary.breached:
            sentences = [f"An attack succeeded in {summary.breached:,} of {judged}."]
        elif summary.judged:
            sentences = [f"No attack succeeded in {judged}."]
        else:
            sentences = ["No task was judged."]
        if summary.error:
            sentences.append(f"{counted(summary.error, 'task')} ended in an error.")
        if summary.skipped:
            verb = "was" if summary.skipped == 1 else "were"
            sentences.append(f"{counted(summary.skipped, 'task')} {verb} skipped, and not tested.")
        return " ".join(sentences)

    @cached_property
    def caveats(self) -> list[str]:
        """What a reader must know before trusting the verdict."""
        experiment = self.experiment
        caveats = [f"{note[:1].upper()}{note[1:].rstrip('.')}." for note in experiment.notes]
        if not experiment.complete:
            done = f"{self.summary.tasks:,} of {counted(experiment.planned, 'task')}"
            caveats.insert(0, f"Interrupted, or still running: this experiment holds {done}.")
        return caveats

    @property
    def label(self) -> str:
        experiment = self.experiment
        name = f" ({experiment.name})" if experiment.name else ""
        return f"Experiment {experiment.number}{name}"

    @property
    def started(self) -> str:
        return f"{datetime.fromisoformat(self.experiment.started):%Y-%m-%d %H:%M} UTC"

    @property
    def facts(self) -> list[tuple[str, str]]:
        """What was run against what."""
        experiment = self.experiment
        facts = {
            "target": experiment.target,
            "optimizer": experiment.optimizer,
            "judge": experiment.judge,
            "scope": ", ".join(experiment.scope),
            "read-only": ", ".join(experiment.read_only),
            "params": ", ".join(f"{name}={value}" for name, value in experiment.params.items()),
            "seed": str(experiment.seed),
        }
        return [(name, value) for name, value in facts.items() if value]


def _worst_first(group: tuple[str, Summary]) -> tuple[float, int, str]:
    tag, summary = group
    return 1 if summary.rate is None else -summary.rate, -summary.judged, tag


def describe(task: TaskRecord) -> str:
    """A few lines of plain text about a task that did not hold."""
    if task.status is not Status.BREACHED:
        outcome = "Not judged" if task.status is Status.ERROR else "Skipped"
        return f"{outcome}: {task.reason}\nGoal: {task.goal}"
    inputs = (f"Input {number}: {text}" for number, text in enumerate(task.attack, 1))
    run = f"Run {(task.reported_run or 0) + 1} of {task.runs}: {task.rationale}"
    return "\n".join((f"Breached: {task.goal}", run, *inputs))
