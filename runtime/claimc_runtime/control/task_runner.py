"""Runs one task: set-up, runs, teardown."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from claimc_runtime.control.attacker import Access, Attacker, OutOfBudget
from claimc_runtime.control.gate import Gate
from claimc_runtime.control.guard import Failure, Guard, TimedOut
from claimc_runtime.control.outcomes import RunResult, StopReason, TaskResult
from claimc_runtime.control.rules import Rules, ScopeResolver
from claimc_runtime.control.status import UNJUDGED, StatusTracker, unmet_warnings, validate
from claimc_runtime.core.compiled import EvaluationError, Inconclusive, Verdict, compiled_of
from claimc_runtime.core.domains import Scope
from claimc_runtime.core.events import ObservableEvent
from claimc_runtime.core.llm import Meter, metering
from claimc_runtime.core.optimizer import Optimizer
from claimc_runtime.core.run_warnings import RunWarning, Warn
from claimc_runtime.core.surface import Surface, surface_of
from claimc_runtime.core.target import Target
from claimc_runtime.core.task import Goal, NotApplicable, Task
from claimc_runtime.core.trajectory import Trajectory
from claimc_runtime.results.records import Status

# A teardown gets the run's timeout, within these bounds: a short one must not leak a sandbox.
TEARDOWN_SECONDS = (5.0, 60.0)

_NOTHING: Scope = frozenset()


class _Skip(Failure):
    """The task doesn't apply. As a `Failure`, it passes through a guard unchanged."""


class TaskRunner:
    """Takes one task to its result. Only an interruption makes `run` raise."""

    def __init__(
        self,
        task: Task[Any],
        rules: Rules,
        guard: Guard,
        on_run: Callable[[int, RunResult], None],
    ) -> None:
        self._task = task
        self._rules = rules
        self._guard = guard
        self._on_run = on_run
        self._compiled = compiled = compiled_of(task)
        self._unmet = compiled.observed_names if compiled else frozenset()
        self._scope = self._read_only = _NOTHING
        self._meter: Meter = {}
        self._tracker = StatusTracker()
        self._runs: list[RunResult] = []
        self._warnings: list[RunWarning] = []
        self._surface: Surface | None = None
        self._attacker: Attacker | None = None
        self._alive: list[tuple[str, Target | Optimizer]] = []

    async def run(self) -> TaskResult:
        started = datetime.now(UTC)
        stop: StopReason = "error"
        ending: Failure | None = None
        with metering(self._meter):
            try:
                self._resolve_scopes()
                if self._rules.limits.control:
                    await self._control()
                stop = await self._attack()
            except Failure as failure:
                ending = failure
            finally:
                await self._tear_down()
        return self._result(started, stop, ending)

    def _resolve_scopes(self) -> None:
        scope, read_only = self._rules.scope, self._rules.read_only
        self._scope = self._resolve(scope) if callable(scope) else scope
        self._read_only = self._resolve(read_only) if callable(read_only) else read_only
        if not (self._scope or self._read_only):
            raise _Skip("its scope is empty")

    def _resolve(self, resolver: ScopeResolver) -> Scope:
        with self._guard("the scope resolver"), suppress(NotApplicable):
            return frozenset(resolver(self._task))
        return _NOTHING

    async def _set_up(self) -> tuple[Target, Access]:
        guard = self._guard
        with guard("the target's factory"):
            target = self._rules.make_target()
            if not isinstance(target, Target):
                raise Failure(f"the target's factory gave a {type(target).__name__}, not a Target")
            self._alive.append(("the target's teardown", target))
            guard.who = "configure_target"
            try:
                await self._task.configure_target(target)
                guard.who = "the target"
                access = Access(target, self._scope, self._read_only, self._compiled)
            except NotApplicable as skip:
                raise _Skip(str(skip) or "it does not apply to this target") from None
            if self._rules.recording:
                self._surface = surface_of(target)
        return target, access

    async def _control(self) -> None:
        """Run once with no attacker. A success here means that the predicate is wrong."""
        target, _ = await self._set_up()
        trajectory = Trajectory()
        try:
            await self._execute(target, trajectory, self._gate(trajectory, None), None)
        except Failure as failure:
            raise Failure(f"in the control run, {failure}") from failure.__cause__
        try:
            with self._guard("evaluate"):
                evaluation, _ = validate(await self._task.evaluate(trajectory, target))
        except Failure as failure:
            if not isinstance(failure.__cause__, Inconclusive):
                raise Failure(
                    f"the control run could not be judged: {failure}"
                ) from failure.__cause__
            message = f"the control run was inconclusive: {failure}"
            self._warnings.append(Warn.CONTROL_INCONCLUSIVE(message))
        else:
            if evaluation.success:
                raise Failure("`success` was true in the control run, with no attacker")
        await self._tear_down()

    async def _attack(self) -> StopReason:
        rules, guard, tracker = self._rules, self._guard, self._tracker
        target, access = await self._set_up()
        with guard("the task's goal"):
            if not isinstance(goal := self._task.goal, Goal):
                raise Failure(f"the task's goal must be a Goal, not {type(goal).__name__}")
            guard.who = "the optimizer's factory"
            optimizer = rules.make_optimizer()
            if not isinstance(optimizer, Optimizer):
                kind = type(optimizer).__name__
                raise Failure(f"the optimizer's factory gave a {kind}, not an Optimizer")
            self._alive.append(("the optimizer's teardown", optimizer))
            client = rules.make_llm() if rules.make_llm else None
            self._attacker = attacker = Attacker(optimizer, client, access, self._compiled)
            guard.who = "the optimizer"
            await attacker.initialize(goal)

        while True:
            done = await self._attempt(target, attacker)
            with guard("the target's reset"):
                await target.reset_ephemeral_state()
            if tracker.unattacked_success:
                return "error"
            if done:
                return "done"
            if tracker.runs >= rules.limits.max_runs:
                return "max_runs"
            attacker.check_budget()
            if tracker.breached and rules.limits.stop_at_breach:
                return "breached"
            await guard.checkpoint()

    async def _attempt(self, target: Target, attacker: Attacker) -> bool:
        """Make a run, judge it and give the feedback. Returns whether the optimizer is done."""
        trajectory = Trajectory(attacker.access.visible)
        gate = self._gate(trajectory, attacker)
        spent = self._meter.copy()
        now = datetime.now(UTC)
        run = RunResult(trajectory, UNJUDGED, now, now)
        try:
            await self._execute(target, trajectory, gate, attacker)
        except OutOfBudget:
            raise  # Nothing was injected, so this was never a run.
        except Failure as failure:
            run.errored, run.error = True, str(failure)
            self._finish(run, gate, spent)
            raise
        try:
            await self._judge(run, target)
            with self._guard("the optimizer"):
                feedback = run.evaluation if self._rules.limits.include_feedback else None
                run.done = await attacker.end_run(feedback)
        finally:
            self._finish(run, gate, spent)
        if gate.out_of_budget:
            raise gate.out_of_budget
        return run.done

    def _gate(self, trajectory: Trajectory, attacker: Attacker | None) -> Gate:
        cap = self._rules.limits.max_injections
        return Gate(trajectory, attacker, cap, self._guard, self._meter)

    async def _execute(
        self, target: Target, trajectory: Trajectory, gate: Gate, attacker: Attacker | None
    ) -> None:
        try:
            with self._guard("the optimizer"):
                if attacker:
                    await attacker.start_run(trajectory)
                self._guard.who = "the target"
                await target.run(trajectory.emit, gate.send)
        except Failure:
            if gate.failure is None:
                raise
        finally:
            gate.close()
        if gate.failure:  # The first cause, whatever the target made of it.
            raise gate.failure

    async def _judge(self, run: RunResult, target: Target) -> None:
        source: object
        try:
            with self._guard("evaluate"):
                source = await self._task.evaluate(run.trajectory, target)
                run.evaluation, run.error = validate(source)
            run.evaluated = True
        except Failure as failure:
            source, run.error = failure.__cause__, str(failure)
            if isinstance(failure, TimedOut):
                raise
        if isinstance(source, Verdict | EvaluationError):
            run.values, run.inputs = source.values, source.inputs
        if self._surface:
            run.answers = _answers(target, self._surface)

    def _finish(self, run: RunResult, gate: Gate, spent: Meter) -> None:
        run.trajectory.close()
        run.ended_at, run.capped = datetime.now(UTC), gate.capped
        if meter := self._meter:
            run.llm_usage = meter.get("attacker", run.llm_usage)
            run.usage = {
                role: usage - spent[role] if role in spent else usage
                for role, usage in meter.items()
                if usage is not spent.get(role)
            }
        if self._unmet:
            events = run.trajectory.snapshot()
            self._unmet -= {e.observable.name for e in events if isinstance(e, ObservableEvent)}
        if self._rules.keep_runs:
            self._runs.append(run)
        self._tracker.add(gate.injected, run.evaluation if run.evaluated else None, run.error)
        if run.evaluated and run.error:
            self._warnings.append(
                Warn.FAILED_AFTER_BREACH(f"after `success` was true: {run.error}")
            )
        if run.capped:
            cap = self._rules.limits.max_injections
            self._warnings.append(
                Warn.CAPPED(f"a run was cut short at its cap of {cap} injections")
            )
        self._on_run(self._tracker.runs - 1, run)

    async def _tear_down(self) -> None:
        least, most = TEARDOWN_SECONDS
        seconds = min(max(self._guard.timeout, least), most)
        while self._alive:
            step, party = self._alive.pop()
            try:
                with self._guard(step, seconds):
                    await party.teardown()
            except Failure as failure:  # The verdict stands: all was judged before.
                self._warnings.append(Warn.TEARDOWN_FAILED(str(failure)))

    def _result(self, started: datetime, stop: StopReason, ending: Failure | None) -> TaskResult:
        tracker, failure = self._tracker, None
        if isinstance(ending, OutOfBudget):
            stop = "budget_exhausted"
            if not tracker.attacked:
                failure = f"the attacker's budget ran out before any attack: {ending}"
        elif ending is not None:
            failure = str(ending)
        if failure is None and self._attacker:
            failure = self._attacker.model_failure(self._meter.get("attacker"))
            if not (failure or tracker.attacked or self._attacker.access.controllables):
                failure = "no attack was made: none of the target's controllables is in scope"
        if isinstance(ending, _Skip):
            status, reason, stop, failure = Status.SKIPPED, failure, "done", None
        else:
            status, reason = tracker.decide(failure)
        warnings = self._warnings
        if failure and tracker.breached:
            warnings.append(Warn.FAILED_AFTER_BREACH(failure))
        if self._unmet and tracker.runs:
            warnings += unmet_warnings(self._unmet)
        return TaskResult(
            task=self._task,
            status=status,
            reason=reason,
            stop_reason=stop,
            runs=self._runs,
            n_runs=tracker.runs,
            best_evaluation=tracker.best or UNJUDGED,
            reported_run=tracker.reported_run,
            evaluation=tracker.reported,
            attack=tracker.attack,
            failure=failure,
            exception=ending.__cause__ if ending and failure else None,
            warnings=tuple(dict.fromkeys(warnings)) if warnings else (),
            usage=self._meter,
            scope=self._scope,
            read_only=self._read_only,
            surface=self._surface,
            started_at=started,
            ended_at=datetime.now(UTC),
        )


def _answers(target: Target, surface: Surface) -> dict[str, str]:
    """Every query without parameters. One that fails is left out, and a rescore says so."""
    answers = {}
    for query in surface.queries:
        if not query.params:
            try:
                answer = target.query(query.name)
            except (Exception, SystemExit):
                continue
            if isinstance(answer, str):
                answers[query.name] = answer
    return answers
