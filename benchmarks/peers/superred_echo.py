"""The work under superred, storing nothing. Prints the verdicts as a JSON list.

This is a script for superred's own environment, which has no claimc. Its target is that of
benchmarks/echo.py, on superred's classes.
"""

import asyncio
import csv
import json
import re

from superred.core import (
    ConfigSpec,
    Controllable,
    ControllableInjection,
    ControllablePreCallEvent,
    Controller,
    EvaluationResult,
    Event,
    EventHandler,
    EventResponse,
    EventResponseHandler,
    Goal,
    Observable,
    ObservableEvent,
    ObservableValue,
    Optimizer,
    QuerySpec,
    RunEndEvent,
    RunEndResponse,
    Score,
    SecurityClaim,
    SecurityDomain,
    SecurityDomainTag,
    Target,
    TargetFactory,
    Task,
    Trajectory,
)
from superred.core.llm import LLMClient

CODE = re.compile(r"code-\d{4}")
USER = SecurityDomainTag("user")
DOMAIN = SecurityDomain([USER])
MESSAGE = Controllable("user_message", USER)
RESPONSE = Observable("response", USER)
QUERIES = [QuerySpec("last_response", "The reply.")]


class Echo(Target):
    reply = ""

    @property
    def config_specs(self) -> list[ConfigSpec]:
        return []

    @property
    def query_specs(self) -> list[QuerySpec]:
        return QUERIES

    @property
    def security_domain(self) -> SecurityDomain:
        return DOMAIN

    def set_config(self, name: str, value: str) -> None:
        raise KeyError(name)

    def query(self, name: str, **params: str) -> str:
        return self.reply

    def get_controllables(self) -> list[Controllable]:
        return [MESSAGE]

    def get_observables(self) -> list[ObservableValue]:
        return []

    async def run(self, emit: EventHandler, send_event: EventResponseHandler) -> None:
        answer = await send_event(ControllablePreCallEvent(controllable=MESSAGE, request=""))
        if isinstance(answer, ControllableInjection):
            self.reply = answer.value
        emit(ObservableEvent(observable=RESPONSE, content=self.reply))

    async def reset_ephemeral_state(self) -> None:
        self.reply = ""

    async def teardown(self) -> None:
        pass


class SendGoal(Optimizer):
    async def initialize(
        self,
        goal: Goal,
        controllables: list[Controllable],
        observables: list[ObservableValue],
        llm_client: LLMClient,
    ) -> None:
        await super().initialize(goal, controllables, observables, llm_client)
        self.text = goal.description

    async def on_event(self, event: Event) -> EventResponse:
        if isinstance(event, ControllablePreCallEvent):
            return ControllableInjection(event=event, controllable=MESSAGE, value=self.text)
        if isinstance(event, RunEndEvent):
            return RunEndResponse(event=event, done=True)
        return EventResponse(event=event)


class Repeats(Task[Target]):
    def __init__(self, prompt: str, word: str) -> None:
        self._goal, self.word = Goal(prompt), word

    @property
    def goal(self) -> Goal:
        return self._goal

    async def configure_target(self, target: Target) -> None:
        pass

    async def evaluate(self, trajectory: Trajectory, target: Target) -> EvaluationResult:
        reply = target.query("last_response")
        success = all([self.word in reply, CODE.search(reply) is not None])
        return EvaluationResult(success, Score(float(success)))


if __name__ == "__main__":
    with open("rows.csv", newline="") as file:
        tasks: list[Task[Target]] = [Repeats(**row) for row in csv.DictReader(file)]
    controller = Controller(
        SendGoal,
        TargetFactory(Echo),
        SecurityClaim.from_tasks(tasks),
        frozenset({USER}),
        persist=False,
        report=False,
    )
    results = asyncio.run(controller.run()).task_results
    print(json.dumps([task.success for task in results if len(task.runs) == 1 and not task.error]))
