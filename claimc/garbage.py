"""When Python collects garbage. A command makes many objects that last, and little garbage."""

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


def collect_rarely() -> None:
    """And not at exit, which would take a tenth of a short command: claimc closes what it opens."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def collect_at_exit() -> None:
    """Call before importing a user's code, which may count on the exit to flush its files."""
    atexit.unregister(gc.freeze)


@contextmanager
def paused() -> Iterator[None]:
    """For importing and compiling, where nearly every new object stays alive."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # Makes them all old at once, or the next pass walks them.
            gc.freeze()
            gc.unfreeze()
        if was_enabled:
            gc.enable()


@contextmanager
def frozen() -> Iterator[None]:
    """Keep the collector from walking every task and module again and again."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
