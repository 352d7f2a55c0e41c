"""From a file's bytes to its text, and from offsets in that text to spans."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable
from typing import TypeAlias

from claimc_dsl.codes import Syntax
from claimc_dsl.diagnostics import DiagnosticError
from claimc_dsl.limits import MAX_SPEC_BYTES
from claimc_dsl.spans import Span

Locate: TypeAlias = Callable[[int, int], Span]
"""Gives the place in a file of the characters from one offset of a text up to another."""


def decode(data: bytes, path: str) -> str:
    """The text of a file, with no byte-order mark and with `\\n` for every line end."""
    check_size(len(data), path)
    try:
        return normalize(data.decode(json.detect_encoding(data)))  # Unicode only, by its start.
    except UnicodeDecodeError as error:
        before = normalize(error.object[: error.start].decode(error.encoding, "replace"))
        raise DiagnosticError(
            Syntax.ENCODING.at(
                locator(before, path)(len(before), len(before)),
                f"this file is not {error.encoding[:6].upper()}: "
                f"the byte 0x{error.object[error.start]:02X} can't stand here",
                help="save the file as UTF-8",
            )
        ) from None


def normalize(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def check_size(size: int, path: str) -> None:
    if size > MAX_SPEC_BYTES:
        raise DiagnosticError(
            Syntax.LIMIT.at(
                Span.at(path),
                f"this file is larger than {MAX_SPEC_BYTES >> 20} MiB",
                help="split it, or move its data to a file that `load(...)` reads",
            )
        )


def locator(text: str, path: str) -> Locate:
    starts = [0, *(found.end() for found in re.finditer("\n", text))]

    def locate(start: int, end: int) -> Span:
        line = bisect_right(starts, start)
        last = bisect_right(starts, end, line)
        return Span(path, line, start - starts[line - 1] + 1, last, end - starts[last - 1] + 1)

    return locate
