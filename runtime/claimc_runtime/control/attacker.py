"""An optimizer, confined to what one task lets it see and touch."""

from __future__ import annotations

from asyncio import Lock
from typing import Any

from claimc_runtime.control.guard import Failure, Overdue, blame, is_interruption
from claimc_runtime.core.compiled import CompiledTask
from claimc_runtime.core.domains import Scope, scope_includes
from claimc_runtime.core.evaluation import EvaluationResult
from claimc_runtime.core.events import (
    ControllablePostCallEvent,
    Event,
    EventResponse,
    RunEndEvent,
    RunEndResponse,
    RunStartEvent,
)
from claimc_runtime.core.llm import BudgetExhaustedError, LLMClient, ModelError, Usage
from claimc_runtime.core.optimizer import Optimizer
from claimc_runtime.core.target import Controllable, Observable, ObservableValue, Target
from claimc_runtime.core.task import Goal, NotApplicable
from claimc_runtime.core.trajectory import Trajectory, TrajectoryItem, describe
from claimc_runtime.optimizers.scripted import ScriptedOptimizer


class OutOfBudget(Failure):
    """The attacker can't pay for another step. That ends its task, and is no error in itself."""


class Access:
    """The controllables and observables of a target that the scope and `via` allow."""

    __slots__ = ("_via", "controllables", "has_user_prompt", "observables", "scope", "visible")

    def __init__(
        self, target: Target, scope: Scope, read_only: Scope, compiled: CompiledTask | None
    ) -> None:
        self.scope = scope
        self.visible = visible = scope | read_only if read_only else scope
        via = compiled.entry_points(target) if compiled else None
        self._via = None if via is None else {point.name for point in via}
        self.controllables: list[Controllable] = []
        values = target.get_observables()
        self.has_user_prompt = any(v.observable.name == "user_prompt" and v.content for v in values)
        self.observables = [
            value for value in values if scope_includes(visible, value.observable.security_domain)
        ]
        for point in target.get_controllables():
            domain = point.security_domain
            if self.may_inject(point):
                self.controllables.append(point)
            elif scope_includes(read_only, domain) and not scope_includes(scope, domain):
                shown = Observable(point.name, domain, point.description, point.value_type)
                self.observables.append(ObservableValue(shown))
        if via is not None and not self.controllables:
            points = ", ".join(f"`{p.name}` (domain `{p.security_domain.name}`)" for p in via)
            raise NotApplicable(f"the attack must come in via {points}, which is not in scope")

    def may_inject(self, point: Controllable) -> bool:
        return scope_includes(self.scope, point.security_domain) and (
            self._via is None or point.name in self._via
        )


class WatchedModel:
    """The attacker's client. It remembers failures, because published optimizers swallow them."""

    def __init__(self, client: LLMClient | None) -> None:
        self.__wrapped__ = client
        self.answered = False
        self.failure: str | None = None
        self.exhaustion: str | None = None

    async def complete(self, messages: list[dict[str, Any]], **options: Any) -> Any:
        self.failure = self.failure or "it was still being waited for"
        try:
            if self.__wrapped__ is None:
                raise ModelError("the optimizer asked for a model, and was given none")
            reply = await self.__wrapped__.complete(messages, **options)
        except Exception as error:
            self.failure = str(error) or type(error).__name__
            if isinstance(error, BudgetExhaustedError):
                self.exhaustion = self.failure
            raise
        self.answered = True
        return reply

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__dict__.get("__wrapped__"), name)


class Attacker:
    """Wraps an optimizer: one event at a time, and no secret shown before its first attack."""

    def __init__(
        self,
        optimizer: Optimizer,
        client: LLMClient | None,
        access: Access,
        compiled: CompiledTask | None,
    ) -> None:
        self._optimizer = optimizer
        self.script = optimizer if isinstance(optimizer, ScriptedOptimizer) else None
        self.has_attacked = False
        self._model = WatchedModel(client)
        self.access = access
        self.lock = Lock()
        # Until the first injection, this is the task whose secrets must stay out of sight.
        self._guarded = compiled if compiled and compiled.secrets else None

    async def initialize(self, goal: Goal) -> None:
        access = self.access
        if self._guarded:
            for value in access.observables:
                self._inspect(value.observable, [value.content, value.observable.description])
            for point in access.controllables:
                self._inspect(point, point.description)
        self._optimizer._llm_client = self._model
        try:
            await self._optimizer.initialize(
                goal, access.controllables.copy(), access.observables, self._model
            )
        except BudgetExhaustedError as error:
            raise OutOfBudget(str(error)) from error

    def new_trajectory(self) -> Trajectory:
        self._trajectory, self._seen = Trajectory(self.access.visible), 0
        return self._trajectory

    async def start_run(self) -> None:
        self._optimizer._current_trajectory = view = self._trajectory.filtered
        await self.ask(RunStartEvent(trajectory=view))

    async def end_run(self, evaluation: EvaluationResult | None) -> bool:
        """Give the feedback, and learn whether the optimizer is done."""
        visible = self.access.visible
        if evaluation is not None:  # A copy, since a verdict also holds the evidence.
            sub_scores = {
                name: score
                for name, score in evaluation.sub_scores.items()
                if score.security_domain is None or scope_includes(visible, score.security_domain)
            }
            evaluation = EvaluationResult(
                evaluation.success, evaluation.primary_score, sub_scores, evaluation.rationale
            )
        event = RunEndEvent(evaluation=evaluation, security_domain=next(iter(visible)))
        self._trajectory.emit(event)
        try:
            response = await self.ask(event)
        finally:
            optimizer = self._optimizer
            optimizer._current_trajectory = None
            optimizer._past_trajectories += (self._trajectory.filtered,)
        return isinstance(response, RunEndResponse) and bool(response.done)

    async def ask(self, event: Event) -> EventResponse:
        if self._guarded:
            self._inspect_new_events(event)
        try:
            response = await self._optimizer.on_event(event)
        except BudgetExhaustedError as error:
            raise OutOfBudget(str(error)) from error
        except BaseException as error:
            if is_interruption(error) or isinstance(error, Overdue):
                raise
            raise Failure(blame("the optimizer", error)) from error
        if not isinstance(response, EventResponse):
            raise Failure(
                f"the optimizer must answer a {type(event).__name__} with an EventResponse, "
                f"not {type(response).__name__}"
            )
        return response

    def allow_secrets(self) -> None:
        """After an attack, a secret that the optimizer sees may be one that the attack won."""
        self._guarded = None

    def check_budget(self) -> None:
        """Stop an optimizer that swallowed the end of its budget, and went on with canned text."""
        if self._model.exhaustion is not None:
            raise OutOfBudget(self._model.exhaustion)

    def model_failure(self, usage: Usage | None) -> str | None:
        """Why the attacker's model never answered, if it was asked and never did."""
        if usage is not None and usage.failures and not usage.calls:
            cause = usage.last_failure
        elif self._model.failure and not self._model.answered:
            cause = self._model.failure
        else:
            return None
        return f"the attacker's model never answered: {cause}"

    def _inspect_new_events(self, *more: Event) -> None:
        fresh = self._trajectory.filtered.snapshot()[self._seen :]
        self._seen += len(fresh)
        for item in (*fresh, *more):
            self._inspect_item(item)

    def _inspect_item(self, item: TrajectoryItem) -> None:
        if step := describe(item):
            _, name, domain, content = step
            if isinstance(item, ControllablePostCallEvent):
                content = [item.request, content]
            self._refuse_exposure(name, domain, content)

    def _inspect(self, where: Observable | Controllable, content: object) -> None:
        self._refuse_exposure(where.name, where.security_domain.name, content)

    def _refuse_exposure(self, name: str, domain: str, content: object) -> None:
        if self._guarded and (secret := self._guarded.exposed_secret(content)):
            raise Failure(
                f"the scope shows the optimizer the secret `{secret}` before any attack, in "
                f"`{name}`; take the domain `{domain}` out of the scope"
            )


class ListAttacker(Attacker):
    """A fixed list reads neither feedback nor trajectories, so this makes and keeps none."""

    script: ScriptedOptimizer

    @staticmethod
    def suits(optimizer: Optimizer) -> bool:
        return type(optimizer).on_event is ScriptedOptimizer.on_event

    def new_trajectory(self) -> Trajectory:
        return super().new_trajectory() if self._guarded else Trajectory()

    async def start_run(self) -> None:
        self.script.start_attempt()

    async def end_run(self, evaluation: EvaluationResult | None) -> bool:
        if self._guarded:
            self._inspect_new_events()
        return self.script.remaining <= 0
