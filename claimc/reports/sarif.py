"""The report as SARIF 2.1.0, for code scanning: each result points at its task in the spec.

Errors and skips are results too, at lower levels. A service closes an alert as fixed once its
result is gone, and that must take a task that held.
"""

import json
import re
from collections.abc import Iterator
from hashlib import sha256
from importlib.metadata import version
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

from claimc.reports.report import Report, describe
from claimc.reports.text import clip, one_line, visible
from claimc_runtime.results.records import Status, TaskRecord

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_LEVELS = {Status.BREACHED: "error", Status.ERROR: "warning", Status.SKIPPED: "note"}


def render(report: Report) -> Iterator[str]:
    rules: dict[str, dict[str, Any]] = {}
    results = []
    for task in report.tasks():
        if task.status is not Status.HELD:
            result = _result(task)
            rules.setdefault(result["ruleId"], _rule(result["ruleId"], task))
            results.append(result)

    summary = report.summary
    judged_all = report.experiment.complete and not summary.error and summary.rate is not None
    notifications = [{"level": "warning", "message": _message(text)} for text in report.caveats]
    run = {
        "tool": {
            "driver": {"name": "claimc", "version": version("claimc"), "rules": [*rules.values()]}
        },
        "invocations": [
            {"executionSuccessful": judged_all, "toolExecutionNotifications": notifications}
        ],
        "properties": {
            "claim": visible(report.experiment.title),
            "verdict": report.verdict,
            "setup": {visible(name): visible(value) for name, value in report.facts},
        },
        "results": results,
    }
    document = {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}
    yield from json.JSONEncoder(indent=2).iterencode(document)
    yield "\n"


def _rule(rule_id: str, task: TaskRecord) -> dict[str, Any]:
    return {
        "id": rule_id,
        "shortDescription": _message(one_line(task.goal, 120)),
        "fullDescription": _message(one_line(task.goal, 900)),
        "help": {"text": "`claimc report -o report.html` shows the conversation and the evidence."},
        "properties": {"tags": [*dict.fromkeys(("security", *map(visible, task.tags)))]},
    }


def _result(task: TaskRecord) -> dict[str, Any]:
    task_id = visible(task.id)
    location: dict[str, Any] = {"logicalLocations": [{"fullyQualifiedName": task_id}]}
    if task.origin:
        location["physicalLocation"] = {
            "artifactLocation": _artifact(task.origin.path),
            "region": {"startLine": task.origin.line},
        }
    digest = sha256(task_id.encode()).hexdigest()
    return {
        "ruleId": task_id if len(task_id) <= 200 else f"{task_id[:180]}~{digest[:16]}",
        "level": _LEVELS[task.status],
        "message": _message(clip(describe(task), 3000)),
        "locations": [location],
        "partialFingerprints": {"taskId/v1": digest},
        "properties": {"status": task.status.value, "score": task.score},
    }


def _artifact(path: str) -> dict[str, str]:
    if (shipped := path.removeprefix("builtin:")) != path:
        name = shipped if PurePath(shipped).suffix else f"{shipped}.task"
        return {"uri": quote(f"claimc_tasks/{name}"), "uriBaseId": "SITE_PACKAGES"}
    file = PurePath(path)
    if file.is_absolute():
        return {"uri": file.as_uri()}
    return {"uri": quote(file.as_posix(), errors="surrogatepass")}


def _message(text: str) -> dict[str, str]:
    """SARIF gives `[text](target)` and `{0}` a meaning even in plain text."""
    escaped = re.sub(r"[\\\[\]]", r"\\\g<0>", visible(text))
    return {"text": escaped.replace("{", "{{").replace("}", "}}")}
