"""Contains what a target, an optimizer or a task does wrong: raising, exiting or hanging."""

from __future__ import annotations

import asyncio
import os
import sys
from math import inf
from time import monotonic
from traceback import walk_tb
from types import TracebackType

from claimc_runtime.core.blueprint import EvaluationError
from claimc_runtime.core.llm import ModelError

_INSISTENCE = 0.25  # Seconds between cancellations of a step that ignores them.
_LIBRARIES = (os.path.dirname(os.path.dirname(__file__)), sys.prefix, sys.base_prefix, "<")


class Failure(Exception):
    """A step of a task went wrong. Its text is the reason that the user is given."""


class TimedOut(Failure):
    """A step passed its deadline."""


class Guard:
    """`with guard("the target"):` gives a block a deadline, and turns its faults into `Failure`.

    One guard serves one asyncio task. A cancel scope for each block would cost more than a whole
    trivial run, so blocks only move a number, and one timer looks at it when it might be due.
    Cancelling natively also ends a step that waits behind an anyio shield, as threads do.
    """

    __slots__ = ("_alarm", "_cancels", "_seconds", "_timer", "deadline", "task", "timeout", "who")

    def __init__(self, timeout: float) -> None:
        task = asyncio.current_task()
        assert task is not None
        self.task = task
        self.timeout = self._seconds = timeout
        self.deadline = self._alarm = inf
        self.who = ""
        self._cancels = 0
        self._timer: asyncio.TimerHandle | None = None

    def __call__(self, who: str, seconds: float | None = None) -> Guard:
        self.who = who
        self._seconds = seconds = seconds or self.timeout
        self.deadline = deadline = monotonic() + seconds
        if deadline < self._alarm:
            self._set_alarm(deadline)
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        # A step that blocks the event loop is never cancelled, and is late all the same.
        late = monotonic() >= self.deadline
        self.deadline = inf
        if error is None and not late:
            return
        while self._cancels:
            self._cancels -= 1
            self.task.uncancel()
        if error is not None and is_interruption(error):
            return
        if late:
            raise TimedOut(f"{self.who} timed out after {self._seconds:g} s") from None
        if error is not None and not isinstance(error, Failure):
            raise Failure(blame(self.who, error)) from error

    def close(self) -> None:
        if self._timer is not None:
            self._timer.cancel()

    def _set_alarm(self, when: float) -> None:
        self.close()
        self._alarm = when
        if when < inf:
            self._timer = self.task.get_loop().call_later(when - monotonic(), self._ring)

    def _ring(self) -> None:
        now = monotonic()
        if now < self.deadline:
            self._set_alarm(self.deadline)
        else:
            self._cancels += 1
            self.task.cancel()
            self._set_alarm(now + _INSISTENCE)


def is_interruption(error: BaseException) -> bool:
    """Whether `error` stops the controller. A stray `CancelledError` is only its raiser's fault."""
    if isinstance(error, asyncio.CancelledError):
        task = asyncio.current_task()
        return task is not None and task.cancelling() > 0
    return isinstance(error, KeyboardInterrupt | GeneratorExit)


def blame(who: str, error: BaseException) -> str:
    """One line on an exception, with the place in the user's own code that it came from."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    try:
        text = str(error)
    except Exception:
        text = ""
    if isinstance(error, EvaluationError | Failure):
        return text
    if isinstance(error, ModelError):
        return f"{who} failed: {text}"
    place = ""
    for frame, line in walk_tb(error.__traceback__):
        if not (path := frame.f_code.co_filename).startswith(_LIBRARIES):
            place = f" ({os.path.basename(path)}:{line})"
    return f"{who} raised {type(error).__name__}{text and ': '}{text}{place}"
