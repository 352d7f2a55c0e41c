"""Shows on stderr how far a run is. It counts only the tasks that the store holds."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from time import monotonic

from claimc.output import terminal
from claimc.output.words import counted
from claimc_runtime.results.summary import Summary

_FIRST_LINE, _LONGEST_SILENCE = 2.0, 30.0


def progress(summary: Summary, total: int) -> AbstractContextManager[Callable[[], None]]:
    """A bar on a terminal, and elsewhere a line now and then. Call what it yields to refresh."""
    on_terminal = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    return _bar(summary, total) if on_terminal else _lines(summary, total)


def _counts(summary: Summary) -> str:
    return (
        f"{summary.breached:,} breached, {summary.held:,} held, {counted(summary.error, 'error')}"
    )


@contextmanager
def _lines(summary: Summary, total: int) -> Iterator[Callable[[], None]]:
    pause = _FIRST_LINE
    due = monotonic() + pause

    def refresh() -> None:
        nonlocal pause, due
        if monotonic() >= due:
            pause = min(2 * pause, _LONGEST_SILENCE)
            due = monotonic() + pause
            terminal.err(f"{summary.tasks:,} of {total:,} tasks done: {_counts(summary)}")

    yield refresh


@contextmanager
def _bar(summary: Summary, total: int) -> Iterator[Callable[[], None]]:
    from rich import progress as parts
    from rich.console import Console

    with parts.Progress(
        parts.SpinnerColumn(),
        parts.BarColumn(bar_width=24),
        parts.MofNCompleteColumn(),
        parts.TextColumn("{task.description}"),
        parts.TimeElapsedColumn(),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    ) as bar:
        row = bar.add_task(_counts(summary), total=total, completed=summary.tasks)
        yield lambda: bar.update(
            row, completed=summary.tasks, description=_counts(summary), refresh=True
        )
