"""A compiler for AI security tests."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from os import PathLike
    from types import ModuleType

    from claimc.errors import SpecError, UsageError

__all__ = ["SpecError", "UsageError", "load"]


def load(path: str | PathLike[str]) -> ModuleType:
    """Compile a spec, a folder or `builtin:NAME` in memory, and return the generated module.

    A spec with errors raises `SpecError`, and a path with no task `UsageError`. What depends on
    params and rows is checked by the module's `claim`, which raises `ValueError`.
    """
    from os import fspath

    from claimc.claims.loading import load_module

    return load_module(fspath(path))


def __getattr__(name: str) -> object:
    # The pytest plug-in imports this package in every project, so it imports nothing itself.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from claimc import errors

    return getattr(errors, name)
