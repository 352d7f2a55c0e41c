"""Whether Python collects garbage as the program exits, which takes a tenth of a short command."""

import atexit
import gc


def skip_collection() -> None:
    """claimc closes all that it opens, so it has nothing to finalize."""
    atexit.register(gc.freeze)


def keep_collection() -> None:
    """Call before importing a user's code, which may count on the exit to flush its files."""
    atexit.unregister(gc.freeze)
