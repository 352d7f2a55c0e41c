"""Gives each task the verdict that its stored runs support, and no more than that."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from anyio.lowlevel import checkpoint

from claimc.claims.loading import Loaded
from claimc.reports.pairing import Identity
from claimc.rescoring.history import Stored, latest
from claimc.rescoring.replay import replay
from claimc_runtime import Task
from claimc_runtime.core.compiled import MissingAnswer, Verdict, compiled_of
from claimc_runtime.core.surface import Surface
from claimc_runtime.results.capture import rejudged_run, task_from_runs
from claimc_runtime.results.journal import Journal
from claimc_runtime.results.records import Experiment, RunRecord, Status, TaskRecord, timestamp
from claimc_runtime.results.store import Store


class Changed(NamedTuple):
    id: str
    before: Status
    after: Status


async def rescore(
    store: Store,
    history: Sequence[Experiment],
    loaded: Loaded,
    params: Mapping[str, str],
    name: str | None,
) -> tuple[Experiment, list[Changed]]:
    """Store the new verdicts as an experiment of their own, which no `run` will ever reuse."""
    tasks = list(loaded.claim)
    blanks = [task_from_runs(task, position, (), None) for position, task in enumerate(tasks)]
    found = latest(store, history, [Identity.of(blank) for blank in blanks])
    sources = {stored.experiment.number: stored.experiment for stored in found.values()}
    # Of every experiment: one that reused a result has its runs, but may not have its variables.
    concealed = sorted({variable for each in store.experiments() for variable in each.concealed})
    experiment = replace(
        _combined([sources[number] for number in sorted(sources)] or history[:1]),
        name=name,
        title=loaded.title,
        seed=history[0].seed,
        params=dict(params),
        planned=len(tasks),
        concealed=tuple(concealed),
    )
    changed = []
    with store.begin(experiment) as journal:
        for task, blank in zip(tasks, blanks, strict=True):
            await checkpoint()  # Nothing else here waits, and Ctrl-C needs a place to land.
            stored = found.get(blank.position)
            if stored is None:
                journal.add_task(_undecided(blank, "it has no stored run"))
                continue
            record = _without_runs(blank, stored, experiment)
            if record is None:
                record = await _judged(task, blank, stored, store, journal)
            journal.add_task(record)
            if record.status is not stored.task.status:
                changed.append(Changed(record.id, stored.task.status, record.status))
    return journal.experiment, changed


def _combined(sources: Sequence[Experiment]) -> Experiment:
    """A rescore's setting is that of all the experiments whose runs it judges."""

    def union(groups: Iterable[Iterable[str]]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(item for group in groups for item in group))

    numbers = ", ".join(str(source.number) for source in sources)
    plural = "s" if len(sources) > 1 else ""
    notes = [f"rescored from the runs of experiment{plural} {numbers}; no new attack was made"]
    if any(source.limits.get("control") for source in sources):
        notes.append("control runs are not stored, so they were not judged again")
    return replace(
        sources[-1],
        kind="rescore",
        started=timestamp(),
        target=", ".join(union([source.target] for source in sources)),
        optimizer=", ".join(union([source.optimizer] for source in sources)),
        judge=", ".join(union([source.judge] for source in sources if source.judge)) or None,
        scope=union(source.scope for source in sources),
        read_only=union(source.read_only for source in sources),
        notes=union([notes, *(source.notes for source in sources)]),
    )


def _undecided(task: TaskRecord, why: str) -> TaskRecord:
    return replace(task, status=Status.ERROR, reason=f"{why}; `claimc run` attacks it afresh")


def _without_runs(today: TaskRecord, stored: Stored, rescore: Experiment) -> TaskRecord | None:
    """The task's result if there is no run that it may be judged on."""
    source, then = stored
    since = f"since experiment {source.number}"
    if today.setup_fingerprint is None:
        return _undecided(today, "it is written in Python, so only a live target can answer it")
    if today.setup_fingerprint != then.setup_fingerprint:
        part = "set-up" if today.goal == then.goal else "goal"
        if source.seed != rescore.seed:
            since += f", which had the seed {source.seed}"
        elif source.params != rescore.params:
            given = " ".join(f"--param {name}={value}" for name, value in source.params.items())
            since += f", which was given {given or 'no --param'}"
        return _undecided(today, f"its {part} changed {since}")
    if then.status is Status.SKIPPED:
        reason = f"it was skipped in experiment {source.number}: {then.reason}"
        return replace(today, status=Status.SKIPPED, reason=reason)
    if not then.runs:
        return _undecided(today, f"it has no stored run, because {then.reason}")
    return None


async def _judged(
    task: Task[Any], today: TaskRecord, stored: Stored, store: Store, journal: Journal
) -> TaskRecord:
    runs = []
    for number, run in enumerate(store.runs(*stored)):
        run = await _judged_run(task, run, stored.task.surface, journal.experiment.concealed)
        if run.success is None and today.fingerprint == stored.task.fingerprint:
            run = store.run(*stored, number)  # The same task judged it when nothing was missing.
        journal.add_run(today.position, number, run)
        runs.append(replace(run, answers={}, inputs={}, values={}))

    then = stored.task
    record = task_from_runs(task, today.position, runs, then.failure)
    record = replace(record, stop_reason=then.stop_reason, surface=then.surface)
    if record.status is Status.HELD and then.stop_reason in ("breached", "error"):
        return _undecided(
            record,
            f"no stored run succeeds now, but the attack was stopped after run {then.runs}, "
            "which counted as a success then",
        )
    return record


async def _judged_run(
    task: Task[Any], run: RunRecord, surface: Surface | None, concealed: Sequence[str]
) -> RunRecord:
    compiled = compiled_of(task)
    outcome: Verdict | Exception
    try:
        if not (run.finished and compiled and surface):
            raise MissingAnswer(run.error or "the run was not stored whole")
        outcome = await replay(compiled, run, surface, concealed)
    except Exception as error:
        outcome = error
    return rejudged_run(run, outcome)
