"""The event loop of a command, made safe for the code of targets and optimizers."""

from __future__ import annotations

import asyncio
import io
import logging
import os
import signal
import sys
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from typing import Any, ParamSpec, TypeVar

from claimc import terminal
from claimc.running.watchdog import watchdog

_P = ParamSpec("_P")
_T = TypeVar("_T")


def run_loop(main: Callable[[], Awaitable[_T]]) -> _T:
    """Run `main`, with stdout kept for results. Ctrl-C and SIGTERM cancel it, then raise."""

    async def wait_for(awaitable: Awaitable[_T]) -> _T:
        return await awaitable

    with diverted_output(), asyncio.Runner() as runner, watchdog(loop := runner.get_loop()):
        loop.set_default_executor(AbandonableThreads())
        task = loop.create_task(wait_for(main()))
        with suppress(NotImplementedError, RuntimeError):  # Windows, or not the main thread.
            loop.add_signal_handler(signal.SIGTERM, task.cancel)
        while True:
            try:
                return runner.run(wait_for(task))
            except asyncio.CancelledError:
                raise KeyboardInterrupt from None
            except SystemExit:
                # asyncio stops when any task exits. Whoever awaits that task gets the error.
                if task.done():
                    return task.result()


class AbandonableThreads(ThreadPoolExecutor):
    """A thread for each call, which nothing waits for at exit.

    In asyncio's own pool, a target that hangs in `to_thread` would outlive its timeout and keep
    the command from ending, and a few such threads would leave none for the other tasks.
    """

    def submit(self, fn: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs) -> Future[_T]:
        future: Future[_T] = Future()

        def work() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(fn(*args, **kwargs))
                except BaseException as error:
                    future.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        return future


@contextmanager
def diverted_output() -> Iterator[None]:
    """Send what others print or log to stderr, scrubbed and harmless."""
    with ExitStack() as undo:
        if (real := sys.__stdout__) and real is sys.stdout:  # Child processes write to its file.
            real.flush()
            saved = os.dup(1)
            undo.callback(os.close, saved)
            undo.callback(os.dup2, saved, 1)
            undo.callback(real.flush)
            os.dup2(2, 1)
        undo.enter_context(redirect_stdout(_ToStderr()))
        undo.callback(setattr, logging, "lastResort", logging.lastResort)
        logging.lastResort = _Log(logging.WARNING)
        yield


class _ToStderr(io.TextIOBase):
    encoding = "utf-8"

    def write(self, text: str) -> int:
        terminal.err(text, end="")
        return len(text)

    def fileno(self) -> int:
        return sys.stderr.fileno()

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr, name)


class _Log(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(Exception):  # A log line must not fail the code that wrote it.
            cause = f" ({record.exc_info[1]!r})" if record.exc_info and record.exc_info[1] else ""
            terminal.err(terminal.one_line(f"{record.name}: {record.getMessage()}{cause}", 500))
