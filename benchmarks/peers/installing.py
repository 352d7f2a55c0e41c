"""Installs a peer once, with its registry's own client."""

import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from benchmarks.measure import Unavailable


def install(
    folder: Path, *commands: Iterable[str | Path], env: Mapping[str, str] | None = None
) -> None:
    """Run the commands that fill a folder, unless they all succeeded before."""
    done = folder / ".installed"
    if done.exists():
        return
    print(f"installing into {folder}", file=sys.stderr)
    folder.parent.mkdir(parents=True, exist_ok=True)
    for command in commands:
        try:
            subprocess.run(list(command), env=env, stdout=sys.stderr, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            print(error, file=sys.stderr)
            raise Unavailable(f"{folder.name} could not be installed") from error
    done.touch()
