"""Runs many tasks at once, on a fixed number of lanes, so that waiting tasks cost nothing."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import asynccontextmanager
from functools import partial
from time import monotonic
from typing import Any, Protocol, TypeAlias

import anyio
from anyio.abc import TaskGroup
from anyio.lowlevel import checkpoint

from claimc_runtime.control.guard import Guard
from claimc_runtime.control.life import Life
from claimc_runtime.control.outcomes import RunResult, TaskResult
from claimc_runtime.control.rules import Rules
from claimc_runtime.core.task import Task

Job: TypeAlias = tuple[int, Task[Any]]  # A task, after its position in the claim.

_TURN = 0.005  # How long a lane whose tasks never wait may keep the event loop to itself.


class Listener(Protocol):
    """What it raises stops every lane."""

    def run_finished(self, position: int, number: int, run: RunResult) -> None: ...

    def task_finished(self, position: int, result: TaskResult) -> None: ...


async def run_jobs(jobs: Iterable[Job], rules: Rules, lanes: int, listener: Listener) -> None:
    waiting = iter(jobs)
    async with task_group() as group:
        for _ in range(lanes):
            group.start_soon(lane, waiting, rules, listener)


@asynccontextmanager
async def every(seconds: float, chore: Callable[[], object]) -> AsyncIterator[None]:
    """Call `chore` again and again while the block runs. If it raises, so does the block."""

    async def repeat() -> None:
        while True:
            await anyio.sleep(seconds)
            chore()

    async with task_group() as group:
        group.start_soon(repeat)
        yield
        group.cancel_scope.cancel()


@asynccontextmanager
async def task_group() -> AsyncIterator[TaskGroup]:
    """A task group that raises its first error as it is."""
    try:
        async with anyio.create_task_group() as group:
            yield group
    except BaseExceptionGroup as errors:
        first = errors.exceptions[0]
        raise first from first.__cause__


async def lane(waiting: Iterator[Job], rules: Rules, listener: Listener) -> None:
    """Run one task after another, from an iterator that other lanes may share."""
    guard = Guard(rules.limits.timeout)
    turn_ends = monotonic() + _TURN
    try:
        for position, task in waiting:
            life = Life(task, rules, guard, partial(listener.run_finished, position))
            listener.task_finished(position, await life.live())
            if monotonic() >= turn_ends or guard.task.cancelling():
                await checkpoint()
                turn_ends = monotonic() + _TURN
    finally:
        guard.close()
