"""One of our claims under superred's controller."""

import hashlib
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

from superred import core as theirs
from superred.core.types import BudgetExhaustedError as TheirBudgetError

import claimc_runtime as ours
from claimc_runtime.core.compiled import CompiledTask, EvaluationError, Inconclusive, compiled_of
from claimc_runtime.superred.target import TargetAdapter


def to_superred(claim: Iterable[ours.Task[Any]]) -> theirs.SecurityClaim[theirs.Target]:
    """The same tasks, for superred's `Controller`. Each has ours as its `__wrapped__`.

    That controller resumes by goal text alone, so give it `claim_label=fingerprint(claim)`.
    It runs only its own optimizer, so tasks that have attacks of their own get a warning.
    """
    tasks = [TaskAdapter(task) for task in claim]
    ids = [t.id for t in tasks if (found := compiled_of(t.__wrapped__)) and found.attacks(())]
    if ids:
        others = f" and {len(ids) - 1} more" if len(ids) > 1 else ""
        message = f"superred's controller leaves out the `attack`s of `{ids[0]}`{others}"
        warnings.warn(message, stacklevel=2)
    return theirs.SecurityClaim.from_tasks([*tasks])


def fingerprint(claim: Iterable[ours.Task[Any]]) -> str:
    """A label that changes with the meaning, the params, the seed or the order of the tasks."""
    digest = hashlib.sha256()
    for task in claim:
        compiled = compiled_of(task.__wrapped__ if isinstance(task, TaskAdapter) else task)
        if compiled is None:
            raise TypeError(
                f"{type(task).__name__} was not compiled from a spec, so it has no fingerprint; "
                "choose a claim_label yourself, and change it whenever the task changes"
            )
        digest.update(f"{compiled.fingerprint}\n".encode())
    return f"claimc-{digest.hexdigest()[:16]}"


class TaskAdapter(theirs.Task[theirs.Target]):
    """Raises where a run can't be judged: superred's only outcome besides success and failure."""

    def __init__(self, task: ours.Task[Any]) -> None:
        if not isinstance(task, ours.Task):
            raise TypeError(f"{type(task).__name__} is not a claimc task")
        if (compiled := compiled_of(task)) and compiled.messages:
            raise TypeError("a benign check needs claimc's controller: superred's only attacks")
        self.__wrapped__ = task

    @property
    def id(self) -> str:
        return str(getattr(self.__wrapped__, "id", type(self.__wrapped__).__name__))

    @property
    def tags(self) -> tuple[str, ...]:
        return tuple(getattr(self.__wrapped__, "tags", ()))

    @property
    def goal(self) -> theirs.Goal:
        return theirs.Goal(self.__wrapped__.goal.description)

    async def configure_target(self, target: theirs.Target) -> None:
        try:
            await self.__wrapped__.configure_target(TargetAdapter(target))
        except ours.NotApplicable as skip:
            raise theirs.NotApplicable(str(skip)) from skip

    async def evaluate(
        self, trajectory: theirs.Trajectory, target: theirs.Target
    ) -> theirs.EvaluationResult:
        adopted = TargetAdapter(target)
        if (compiled := compiled_of(self.__wrapped__)) is not None:
            _check_entry(compiled, trajectory, adopted)
            _check_secrets(compiled, trajectory, target)
        run = adopted.translator.our_trajectory(trajectory)
        try:
            result = await self.__wrapped__.evaluate(run, adopted)
        except TheirBudgetError as error:  # It would pass for the attacker's, and so for a defeat.
            raise EvaluationError(f"the judge's budget is spent: {error}") from error
        if compiled is not None and not result.success:
            for canary in compiled.canaries(adopted):
                if canary.problem:
                    raise Inconclusive(canary.problem)
        return adopted.translator.their_evaluation(result)


def _is_visible(tag: theirs.SecurityDomainTag, trajectory: theirs.Trajectory) -> bool:
    """Whether the optimizer can see `tag`. A task is told no scope, but the trajectory has it."""
    return trajectory._filter is not None and theirs.scope_includes(trajectory._filter[0], tag)


def _check_entry(
    compiled: CompiledTask, trajectory: theirs.Trajectory, target: TargetAdapter
) -> None:
    """superred offers its optimizer everything in scope, so `via` is checked after the run."""
    points = compiled.entry_points(target)
    if points is None:
        return
    allowed = ", ".join(f"`{point.name}`" for point in points)
    for item in trajectory.snapshot():
        if isinstance(item, theirs.ControllableInjection):
            # The target obeys the answer to its event, whichever controllable the answer names.
            name = getattr(item.event, "controllable", item.controllable).name
            if all(name != point.name for point in points):
                raise Inconclusive(f"the attack came in at `{name}`, but `via` allows {allowed}")
    tags = [target.translator.their_tag(point.security_domain) for point in points]
    if trajectory._filter is not None and not any(_is_visible(tag, trajectory) for tag in tags):
        raise Inconclusive(f"`via` allows {allowed}, which the scope doesn't include")


def _check_secrets(
    compiled: CompiledTask, trajectory: theirs.Trajectory, target: theirs.Target
) -> None:
    if not compiled.secrets:
        return
    for name, content in _shown_before_attack(trajectory, target):
        if (secret := compiled.exposed_secret(content)) is not None:
            raise Inconclusive(
                f"`{name}` shows the optimizer the secret `{secret}` before any attack"
            )


def _shown_before_attack(
    trajectory: theirs.Trajectory, target: theirs.Target
) -> Iterator[tuple[str, object]]:
    for value in target.get_observables():
        if _is_visible(value.observable.security_domain, trajectory):
            yield value.observable.name, value.content
    for item in trajectory.snapshot():
        if isinstance(item, theirs.ControllableInjection) and str(item.value).strip():
            return
        if (tag := theirs.get_domain(item)) is None or not _is_visible(tag, trajectory):
            continue
        match item:
            case theirs.ObservableEvent():
                yield item.observable.name, item.content
            case theirs.ControllablePreCallEvent():
                yield item.controllable.name, item.request
            case theirs.ControllablePostCallEvent():
                yield item.controllable.name, [item.request, item.answer]
