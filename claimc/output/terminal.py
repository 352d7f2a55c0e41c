"""The one way to the terminal. What attackers and targets wrote can't steer it or show a key."""

import os
import re
import sys
from typing import TextIO

from claimc_runtime.core.redaction import scrub

# Control characters but tab and newline, what reorders or breaks a line, and lone surrogates.
_HARMFUL = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def printable(text: str) -> str:
    """`text` scrubbed, with each harmful character as its escape. Tabs and newlines stay."""
    return _HARMFUL.sub(lambda found: ascii(found[0])[1:-1], scrub(text))


def one_line(text: str, limit: int) -> str:
    """`text` printable, with its white space folded, and cut to `limit` characters."""
    # Scrubbed before it is cut: half a key would not be recognised.
    line = printable(" ".join(scrub(text).split(maxsplit=limit)[:limit]))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def wants_color(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    if os.environ.get("FORCE_COLOR"):
        return True
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def out(text: str = "", *, end: str = "\n") -> None:
    """Print a result."""
    write(sys.stdout, printable(text) + end)


def err(text: str = "", *, end: str = "\n") -> None:
    """Print progress, a warning or an error."""
    write(sys.stderr, printable(text) + end)


def write(stream: TextIO, text: str) -> None:
    """Write text that is printable already, but for our own colours."""
    encoding = stream.encoding or "utf-8"
    stream.write(scrub(text).encode(encoding, "backslashreplace").decode(encoding))
    stream.flush()
