"""Creates all of a set of files, or none."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from claimc.errors import UsageError


def require_absent(paths: Iterable[Path], help: str) -> None:
    if taken := [path.as_posix() for path in paths if os.path.lexists(path)]:
        verb = "exists" if len(taken) == 1 else "exist"
        raise UsageError(
            f"{', '.join(taken)} already {verb}, so nothing was written\n  help: {help}"
        )


def create(files: Mapping[Path, str]) -> None:
    with ExitStack() as undo:
        for path, text in files.items():
            try:
                for folder in reversed(path.parents):
                    if not os.path.lexists(folder):
                        folder.mkdir()
                        undo.callback(_remove, folder)
                with path.open("xb") as stream:
                    undo.callback(_remove, path)
                    stream.write(text.encode())
            except OSError as error:
                why = (error.strerror or str(error)).lower()
                raise UsageError(
                    f"can't write {path.as_posix()}: {why}; nothing was written"
                ) from None
        undo.pop_all()


def _remove(path: Path) -> None:
    with suppress(OSError):
        (path.rmdir if path.is_dir() else path.unlink)()
