"""Writes a file so that a failure leaves the old one whole."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from claimc.errors import UsageError
from claimc_compiler.files import real_path


def save(path: Path, pieces: Iterable[bytes]) -> None:
    """Replace the file, through any link and with its permissions kept."""
    try:
        if path.exists() and not path.is_file():  # A pipe or a device can't be replaced.
            with path.open("wb") as stream:
                stream.writelines(pieces)
        else:
            _replace(real_path(path), pieces)
    except OSError as error:
        raise UsageError(f"can't write {path}: {(error.strerror or str(error)).lower()}") from None


def _replace(path: Path, pieces: Iterable[bytes]) -> None:
    if path.is_symlink():  # All others have been followed.
        raise OSError("it is a link that leads back to itself")
    if path.exists() and not os.access(path, os.W_OK):
        raise OSError("it is read-only")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".claimc-{os.urandom(6).hex()}.part")
    try:
        with draft.open("xb") as stream:
            stream.writelines(pieces)
            stream.flush()
            os.fsync(stream.fileno())
        if path.exists():
            draft.chmod(stat.S_IMODE(path.stat().st_mode))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
