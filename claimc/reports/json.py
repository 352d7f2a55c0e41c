"""The report as JSON: the document that `claimc run` prints, with all the evidence added."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from claimc.reports.report import Report
from claimc.running.document import document, summary_json, task_json, usage_json
from claimc_runtime.results.records import RunRecord, TaskRecord


def render(report: Report) -> Iterator[str]:
    extra = {
        "verdict": report.verdict,
        "by_tag": {tag: summary_json(summary) for tag, summary in report.by_tag.items()},
    }
    return document(
        report.experiment, report.tasks(), report.summary, extra, partial(_task, report)
    )


def _task(report: Report, task: TaskRecord) -> dict[str, Any]:
    return {
        **task_json(task),
        "spec": task.origin._asdict() if task.origin else None,
        "reported_run": task.reported_run,
        "evidence": [_run(run) for run in report.runs(task)],
    }


def _run(run: RunRecord) -> dict[str, Any]:
    return {
        "success": run.success,
        "score": run.score,
        "sub_scores": run.sub_scores,
        "rationale": run.rationale,
        "error": run.error,
        "finished": run.finished,
        "capped": run.capped,
        "seconds": run.seconds,
        "events": [event._asdict() for event in run.events],
        "answers": run.answers,
        "inputs": run.inputs,
        "values": run.values,
        "usage": usage_json(run.usage),
    }
