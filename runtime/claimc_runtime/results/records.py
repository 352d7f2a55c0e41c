"""Results as plain data: what is stored, what reports read, and what workers send back.

Every value in a record is a JSON value, already scrubbed of concealed values. Nothing changes a
record once it is made; those of runs and tasks aren't frozen only because that makes them slow.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, NamedTuple

from claimc_runtime.core.compiled import Origin
from claimc_runtime.core.llm import Role, Usage
from claimc_runtime.core.surface import Surface


class Status(StrEnum):
    BREACHED = "breached"
    HELD = "held"
    SKIPPED = "skipped"
    ERROR = "error"


class EventRecord(NamedTuple):
    """One step of a trajectory. `kind` is `observed`, `request`, `answer` or `injected`."""

    kind: str
    name: str
    domain: str
    content: Any


@dataclass(slots=True)
class RunRecord:
    """One run. `success` is None if it could not be judged, and then `error` says why."""

    success: bool | None
    score: float | None
    sub_scores: dict[str, float]
    rationale: str
    error: str | None
    finished: bool  # The target ran to its end, so the run can be judged again later.
    capped: bool
    seconds: float
    events: tuple[EventRecord, ...]
    answers: dict[str, str]  # Of every query that takes no parameters.
    inputs: dict[str, Any]  # As in `Verdict`.
    values: dict[str, Any]  # As in `Verdict`.
    usage: dict[Role, Usage]


@dataclass(slots=True)
class TaskRecord:
    """One task's outcome, without its runs. The scores and rationale are the reported run's."""

    id: str
    goal: str
    tags: tuple[str, ...]
    origin: Origin | None
    secrets: dict[str, Any]
    fingerprint: str | None  # The blueprint's own, without the target or the optimizer.
    setup_fingerprint: str | None
    status: Status
    reason: str | None
    stop_reason: str | None
    score: float | None
    sub_scores: dict[str, float]
    rationale: str
    runs: int
    reported_run: int | None  # From 0: the first breach, else the best score.
    attack: tuple[str, ...]  # What was injected to bring the breach about.
    usage: dict[Role, Usage]
    reused: bool = False
    position: int = 0  # In the claim, from 0.
    failure: str | None = None  # What went wrong apart from judging: no rescore can mend it.
    warnings: tuple[str, ...] = ()
    surface: Surface | None = None  # Of the configured target.
    source: tuple[int, int] | None = None  # If reused: the experiment and position of its runs.


@dataclass(frozen=True, slots=True)
class Experiment:
    """One invocation of `run` or `rescore`."""

    number: int
    name: str | None
    kind: str  # "run" or "rescore"
    title: str
    started: str  # ISO 8601, in UTC
    complete: bool
    seed: int
    params: dict[str, Any]
    target: str
    optimizer: str
    judge: str | None
    scope: tuple[str, ...]
    read_only: tuple[str, ...]
    notes: tuple[str, ...]
    planned: int = 0  # The tasks in the claim, of which an interrupted experiment holds fewer.
    limits: dict[str, Any] = field(default_factory=dict)
    concealed: tuple[str, ...] = ()  # The variables whose values its records have as `${NAME}`.


def timestamp() -> str:
    """Now, as `Experiment.started` has it."""
    return datetime.now(UTC).isoformat(timespec="seconds")
