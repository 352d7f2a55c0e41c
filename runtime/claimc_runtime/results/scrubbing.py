"""Takes the concealed values out of a new record, before anything stores, sends or shows it."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

from claimc_runtime.core.compiled import Origin
from claimc_runtime.core.llm import Meter
from claimc_runtime.core.redaction import is_concealing, scrub, scrub_value
from claimc_runtime.core.run_warnings import RunWarning
from claimc_runtime.results.records import EventRecord, RunRecord, TaskRecord


def scrubbed_run(run: RunRecord) -> RunRecord:
    if is_concealing():
        run.events = tuple(
            EventRecord(kind, scrub(name), domain, scrub_value(content))
            for kind, name, domain, content in run.events
        )
        run.usage = _usage(run.usage)
        _scrub_fields(run, "answers", "inputs", "attack_name", "evidence")
    return scrubbed_verdict(run)


def scrubbed_verdict(run: RunRecord) -> RunRecord:
    """Only the fields that come from judging a run, and not what it may be judged on again."""
    if is_concealing():
        _scrub_fields(run, "sub_scores", "rationale", "error", "values", "explanation")
    return run


def scrubbed_task(task: TaskRecord) -> TaskRecord:
    """All but its surface, which tasks share."""
    if is_concealing():
        task.attack = tuple(scrub_value(task.attack))
        task.attacks = {scrub(name): counts for name, counts in task.attacks.items()}
        task.usage = _usage(task.usage)
        task.warnings = tuple(RunWarning(w.code, scrub(w)) for w in task.warnings)
        _scrub_fields(task, "reason", "failure", "sub_scores", "control_sub_scores", "rationale")
        _scrub_fields(task, "attack_name", "evidence")
    return scrubbed_description(task)


def scrubbed_description(task: TaskRecord) -> TaskRecord:
    """Only the fields that come from the task, and not from its runs."""
    if is_concealing():
        task.tags = tuple(map(scrub, task.tags))
        task.origin = task.origin and _origin(task.origin)
        _scrub_fields(task, "id", "goal", "secrets", "advice", "predicate", "given")
    return task


def _scrub_fields(record: RunRecord | TaskRecord, *names: str) -> None:
    for name in names:
        if value := getattr(record, name):
            setattr(record, name, scrub_value(value))


@lru_cache(maxsize=16)
def _origin(origin: Origin) -> Origin:
    return Origin(scrub(origin.path), origin.line, scrub(origin.source))


def _usage(meter: Meter) -> Meter:
    return {
        role: replace(usage, last_failure=scrub_value(usage.last_failure))
        for role, usage in meter.items()
    }
