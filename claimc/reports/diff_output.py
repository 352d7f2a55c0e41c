"""A comparison as text and as JSON."""

from collections.abc import Iterator
from typing import Any

from claimc.reports.diff import Change, Diff, Kind
from claimc.reports.report import Report
from claimc.reports.text import one_line
from claimc.running.document import FORMAT, experiment_json, summary_json
from claimc_runtime.results.records import Status

_TITLES = {
    Kind.NEWLY_BREACHED: "newly breached",
    Kind.UNJUDGED: "not judged this time",
    Kind.FIXED: "fixed",
    Kind.ADDED: "added",
    Kind.REMOVED: "removed",
    Kind.STILL_BREACHED: "still breached",
    Kind.NOW_HELD: "now judged and held",
}
_ALWAYS_COUNTED = (Kind.NEWLY_BREACHED, Kind.FIXED, Kind.ADDED, Kind.REMOVED)
_VERDICTS = {0: "No new breach.", 1: "There is a new breach.", 3: "The result is inconclusive."}
_ROWS = 50
_INPUTS = 3


def lines(diff: Diff, exit_code: int, *, every_row: bool) -> Iterator[str]:
    yield from _heading("before", diff.before)
    yield from _heading("after", diff.after)
    for kind, changes in diff.changes.items():
        if changes:
            yield f"\n{_TITLES[kind]} ({len(changes):,})"
            for change in changes if every_row else changes[:_ROWS]:
                yield from _rows(kind, change)
            if not every_row and len(changes) > _ROWS:
                yield f"  ({len(changes) - _ROWS:,} more; --all lists every one)"
    counts = [
        f"{len(changes):,} {_TITLES[kind]}"
        for kind, changes in diff.changes.items()
        if changes or kind in _ALWAYS_COUNTED
    ]
    yield f"\n{', '.join(counts)}, {diff.unchanged:,} unchanged"
    yield _VERDICTS[exit_code]


def document(diff: Diff) -> dict[str, Any]:
    counts = {kind.value: len(changes) for kind, changes in diff.changes.items()}
    return {
        "format": FORMAT,
        "before": _side(diff.before),
        "after": _side(diff.after),
        "summary": {**counts, "unchanged": diff.unchanged},
        **{kind.value: [c._asdict() for c in changes] for kind, changes in diff.changes.items()},
    }


def _side(report: Report) -> dict[str, Any]:
    return {**experiment_json(report.experiment), "summary": summary_json(report.summary)}


def _heading(side: str, report: Report) -> Iterator[str]:
    experiment = report.experiment
    setting = one_line(f"target {experiment.target}; optimizer {experiment.optimizer}", 300)
    yield f"{side + ':':<7} {report.label}, {report.started}; {setting}"
    yield from (f"        note: {one_line(caveat, 500)}" for caveat in report.caveats)


def _rows(kind: Kind, change: Change) -> Iterator[str]:
    after = change.after or ("absent" if kind is Kind.REMOVED else "not reached")
    edited = "; the task was edited" if change.edited else ""
    yield f"  {one_line(change.id, 200)}  ({change.before or 'absent'} -> {after}{edited})"
    if change.after in (Status.ERROR, Status.SKIPPED):
        yield f"      {one_line(change.reason or '', 500)}"
    if kind is Kind.NEWLY_BREACHED:
        yield from (f"      input: {one_line(text, 300)}" for text in change.attack[-_INPUTS:])
