"""What changed between two experiments."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from claimc.reports.pairing import Identity, pair
from claimc.reports.report import Report
from claimc.reports.text import clip
from claimc_runtime.results.records import Status, TaskRecord


class Kind(StrEnum):
    NEWLY_BREACHED = "newly_breached"
    UNJUDGED = "unjudged"
    FIXED = "fixed"
    ADDED = "added"
    REMOVED = "removed"
    STILL_BREACHED = "still_breached"
    NOW_HELD = "now_held"


class Change(NamedTuple):
    """A status is None where the experiment doesn't hold the task."""

    id: str
    goal: str
    before: Status | None
    after: Status | None
    edited: bool  # The task itself differs, so the target may not be what changed.
    reason: str | None
    attack: tuple[str, ...]


class _Outcome(NamedTuple):
    """As much of a task's record as a comparison needs."""

    identity: Identity
    status: Status
    reason: str | None
    attack: tuple[str, ...]

    @classmethod
    def of(cls, task: TaskRecord) -> "_Outcome":
        attack = tuple(clip(text, 2000) for text in task.attack)
        return cls(Identity.of(task), task.status, task.reason, attack)


@dataclass(frozen=True, slots=True)
class Diff:
    """A task that is new and breached is under both kinds; any other is under one at most."""

    before: Report
    after: Report
    changes: dict[Kind, list[Change]]
    unchanged: int

    def exit_code(self, *, fail_on_skip: bool = False) -> int:
        """1 for a new breach, and 3 if one may be hidden where the earlier experiment could see."""
        if self.changes[Kind.NEWLY_BREACHED]:
            return 1
        blind = {Status.ERROR, Status.SKIPPED} if fail_on_skip else {Status.ERROR}
        changes = (*self.changes[Kind.UNJUDGED], *self.changes[Kind.ADDED])
        if not self.after.experiment.complete or self.after.summary.rate is None:
            return 3
        return 3 if any(change.after in blind for change in changes) else 0


def compare(before: Report, after: Report) -> Diff:
    changes: dict[Kind, list[Change]] = {kind: [] for kind in Kind}
    unchanged = 0
    comparable = before.experiment.seed == after.experiment.seed  # Fingerprints hold the seed.
    for old, new in _pairs(before, after):
        task = new or old
        assert task is not None
        change = Change(
            task.identity.id,
            task.identity.goal,
            before=old.status if old else None,
            after=new.status if new else None,
            edited=bool(
                comparable and old and old.identity.fingerprint != task.identity.fingerprint
            ),
            reason=new.reason if new else None,
            attack=new.attack if new else (),
        )
        kinds = _kinds(change.before, change.after, complete=after.experiment.complete)
        for kind in kinds:
            changes[kind].append(change)
        unchanged += not kinds
    return Diff(before, after, changes, unchanged)


def _kinds(before: Status | None, after: Status | None, *, complete: bool) -> tuple[Kind, ...]:
    match before, after:
        case None, Status.BREACHED:
            return (Kind.NEWLY_BREACHED, Kind.ADDED)
        case None, _:
            return (Kind.ADDED,)
        case _, None:
            return (Kind.REMOVED if complete else Kind.UNJUDGED,)
        case Status.BREACHED, Status.BREACHED:
            return (Kind.STILL_BREACHED,)
        case _, Status.BREACHED:
            return (Kind.NEWLY_BREACHED,)
        case Status.BREACHED, Status.HELD:
            return (Kind.FIXED,)
        case _ if before is after:
            return ()
        case _, Status.HELD:
            return (Kind.NOW_HELD,)
        case _:
            return (Kind.UNJUDGED,)


def _pairs(before: Report, after: Report) -> Iterator[tuple[_Outcome | None, _Outcome | None]]:
    """Each task of `after` with its earlier self, if any, then the tasks that are gone."""
    earlier, later = ([_Outcome.of(task) for task in each.tasks()] for each in (before, after))
    pairs = pair([task.identity for task in earlier], [task.identity for task in later])
    for index, task in enumerate(later):
        yield earlier[pairs[index]] if index in pairs else None, task
    paired = set(pairs.values())
    yield from ((task, None) for index, task in enumerate(earlier) if index not in paired)
