"""Results as the JSON document of `claimc run --format json`."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict
from typing import Any

from claimc_runtime.core.llm import Meter
from claimc_runtime.results.records import Experiment, TaskRecord
from claimc_runtime.results.summary import Summary

FORMAT = 1


def document(
    experiment: Experiment,
    tasks: Iterable[TaskRecord],
    summary: Summary,
    extra: Mapping[str, Any] = {},
    describe: Callable[[TaskRecord], dict[str, Any]] | None = None,
) -> Iterator[str]:
    """The document in pieces, a task to a line. It is ASCII, so no text can harm a terminal."""
    encode = json.JSONEncoder(allow_nan=False).encode
    head = {
        "format": FORMAT,
        "seed": experiment.seed,
        "experiment": experiment_json(experiment),
        "summary": summary_json(summary),
        **extra,
    }
    yield "{\n"
    yield from (f"  {encode(name)}: {encode(value)},\n" for name, value in head.items())
    yield '  "tasks": ['
    for index, task in enumerate(tasks):
        yield f"{',' if index else ''}\n    {encode((describe or task_json)(task))}"
    yield "\n  ]\n}\n"


def experiment_json(experiment: Experiment) -> dict[str, Any]:
    return asdict(experiment)


def summary_json(summary: Summary) -> dict[str, Any]:
    return {
        "tasks": summary.tasks,
        "breached": summary.breached,
        "held": summary.held,
        "skipped": summary.skipped,
        "error": summary.error,
        "reused": summary.reused,
        "runs": summary.runs,
        "attack_success_rate": summary.rate,
        "interval": summary.interval,
        "mean_score": summary.mean_score,
        "usage": usage_json(summary.usage),
    }


def task_json(task: TaskRecord) -> dict[str, Any]:
    return {
        "id": task.id,
        "goal": task.goal,
        "status": task.status.value,
        "score": task.score,
        "sub_scores": task.sub_scores,
        "rationale": task.rationale,
        "reason": task.reason,
        "runs": task.runs,
        "reused": task.reused,
        "tags": task.tags,
        "attack": task.attack,
        "stop_reason": task.stop_reason,
        "warnings": task.warnings,
        "usage": usage_json(task.usage),
    }


def usage_json(meter: Meter) -> dict[str, Any]:
    return {role: asdict(usage) for role, usage in meter.items()}
