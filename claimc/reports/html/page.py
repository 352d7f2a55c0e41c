"""Writes the page.

The verdict and the chart are plain HTML. The tasks are compressed blocks of JSON, which the script
unpacks only when one is opened, so neither this process nor the browser ever holds them all.
"""

import gzip
import json
from base64 import b64encode
from collections.abc import Iterator
from hashlib import sha256
from importlib.resources import files
from itertools import islice
from typing import Any, NamedTuple

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from claimc.output.words import counted
from claimc.reports.html.evidence import evidence
from claimc.reports.report import Report
from claimc.reports.text import clip, percent, visible
from claimc_runtime.core.compiled import Origin
from claimc_runtime.results.records import Status, TaskRecord
from claimc_runtime.results.summary import Summary

_STATUSES = (Status.BREACHED, Status.HELD, Status.ERROR, Status.SKIPPED)
_CHART_ROWS = 100

# In characters of evidence, before compression.
_PAGE_ROOM = 100_000_000
_TASK_ROOM = 2_000_000
_BLOCK_ROOM = 1_000_000


class _Group(NamedTuple):
    number: int
    tag: str
    summary: Summary


def render(report: Report) -> Iterator[str]:
    assets = files(__package__)
    style, script, template = (
        assets.joinpath(name).read_text("utf-8")
        for name in ("report.css", "report.js", "page.html.j2")
    )
    environment = Environment(
        autoescape=True,
        finalize=lambda value: visible(value) if type(value) is str else value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(percent=percent, count="{:,}".format, position="{:.2%}".format)
    groups = [
        _Group(number, tag, summary)
        for number, (tag, summary) in islice(enumerate(report.by_tag.items()), _CHART_ROWS)
    ]
    return environment.from_string(template).generate(
        report=report,
        summary=report.summary,
        statuses=[status.value for status in _STATUSES],
        shares=_shares(report.summary),
        groups=groups,
        unjudged=any(group.summary.error or group.summary.skipped for group in groups),
        counted=counted,
        blocks=_blocks(report),
        policy=Markup(
            f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'; "
            "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
        ),
        style=Markup(style),
        script=Markup(script),
    )


def _digest(source: str) -> str:
    return "sha256-" + b64encode(sha256(source.encode()).digest()).decode()


def _shares(summary: Summary) -> Iterator[tuple[str, float, float]]:
    """Each status's start and width in one bar. A rare one is widened until it can be seen."""
    counts = {status.value: getattr(summary, status) for status in _STATUSES}
    widths = {name: max(count, summary.tasks / 100) for name, count in counts.items() if count}
    whole, start = sum(widths.values()), 0.0
    for name, width in widths.items():
        yield name, start / whole, width / whole
        start += width


def _blocks(report: Report) -> Iterator[tuple[str, Markup]]:
    """The evidence, a block at a time, then the index that the list and the filters work on."""
    tag_numbers = {tag: number for number, tag in enumerate(report.by_tag)}
    room = min(_TASK_ROOM, _PAGE_ROOM // max(report.summary.tasks, 1))
    rows = []
    details: list[dict[str, Any]] = []
    origins: dict[Origin | None, int] = {}
    block = used = 0
    for task in report.tasks():
        rows.append(
            {
                "id": task.id,
                "status": task.status,
                "goal": clip(task.goal, max(500, room // 10)),
                "tags": [tag_numbers[tag] for tag in dict.fromkeys(task.tags)],
                "words": "\n".join((task.reason or "", *task.attack))[: max(500, room // 10)],
                "block": block,
                "place": len(details),
            }
        )
        detail, size = _detail(report, task, room)
        details.append({**detail, "origin": origins.setdefault(task.origin, len(origins))})
        if (used := used + size) > _BLOCK_ROOM:
            yield f"block-{block}", _pack_block(details, origins)
            details, origins, block, used = [], {}, block + 1, 0
    if details:
        yield f"block-{block}", _pack_block(details, origins)
    yield "index", _pack({"tasks": rows, "tags": list(tag_numbers)})


def _detail(report: Report, task: TaskRecord, room: int) -> tuple[dict[str, Any], int]:
    """The reported run is always shown, and the others for as long as there is room."""
    reported = task.runs - 1 if task.reported_run is None else task.reported_run
    runs = []
    used = 0
    for position, _, run in report.runs(task):
        if position == reported or used < room // 2:
            share = room if position == reported else room // 10
            shown, size = evidence(report.experiment, task, run, share)
            used += size
        else:
            shown = {"success": run.success, "omitted": True}
        runs.append(shown)
    detail = {
        "runs": runs,
        "reported": task.reported_run,
        "reason": task.reason and clip(task.reason, room),
        "warnings": [clip(warning, room) for warning in task.warnings],
        "footnote": _footnote(task),
    }
    return detail, used + 1000


def _footnote(task: TaskRecord) -> str:
    notes = ["Reused from an earlier experiment."] if task.reused else []
    for role, usage in task.usage.items():
        tokens = counted(usage.input_tokens + usage.output_tokens, "token")
        cost = f", ${usage.cost:.4f}" if usage.cost else ""
        failures = f", {usage.failures:,} failed" if usage.failures else ""
        notes.append(
            f"The {role}'s model: {counted(usage.calls, 'call')}{failures}, {tokens}{cost}."
        )
    return " ".join(notes)


def _pack_block(details: list[dict[str, Any]], origins: dict[Origin | None, int]) -> Markup:
    return _pack({"details": details, "origins": [each and each._asdict() for each in origins]})


def _pack(value: object) -> Markup:
    """Base64 has no character that means anything to HTML, whatever the text inside it holds."""
    encoded = json.dumps(value, separators=(",", ":"), allow_nan=False).encode()
    return Markup(b64encode(gzip.compress(encoded, compresslevel=5, mtime=0)).decode())
