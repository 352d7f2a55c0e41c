"""Where a report goes: to stdout, or to a file whose name tells the format."""

import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from claimc.errors import UsageError
from claimc.output import terminal
from claimc.output.files import save
from claimc_runtime.results.store import Store


def format_of(output: Path | None, suffixes: Mapping[str, tuple[str, ...]], default: str) -> str:
    if output is None:
        return default
    for name, endings in suffixes.items():
        if output.name.lower().endswith(endings):
            return name
    raise UsageError(
        f"the name {output} doesn't tell the format; give --format {'|'.join(suffixes)}"
    )


def write(pieces: Iterable[str], output: Path | None, store: Store, description: str) -> None:
    encoded = (piece.encode() for piece in pieces)
    if output is None:
        sys.stdout.buffer.writelines(encoded)
        sys.stdout.buffer.flush()
    elif os.path.realpath(output).startswith(os.path.realpath(store.path)):
        raise UsageError(f"{output} belongs to the store; write the report to another file")
    else:
        save(output, encoded)
        terminal.err(f"wrote {output}: {description}")
