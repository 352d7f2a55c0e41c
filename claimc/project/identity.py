"""Hashes what a target, an optimizer or a judge does, so that no stale result is reused."""

from __future__ import annotations

import ast
import json
import re
import sys
import sysconfig
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import Any

import claimc_runtime
from claimc.project.entries import Entry, Formula, Pattern
from claimc_runtime.core.redaction import expand

# Tokens expire, and a run that stopped for that reason must resume with the next one.
_CREDENTIAL = re.compile(r"(?i)(authorization|cookie|api.?key|(^|[-_])(token|secret|password))$")


def identity(*parts: Any) -> str:
    """Variables count by their values, which the hash doesn't show; credentials by their names."""
    return sha256(json.dumps(_plain(list(parts), True)).encode()).hexdigest()[:32]


def _plain(value: Any, resolve: bool) -> Any:
    match value:
        case Entry():
            kept = {
                name: _plain(value[name], key.variables)
                for name, key in value.record.keys.items()
                if key.matters and name in value.values
            }
            return [value.kind, kept]
        case dict():
            return {
                k: _plain(value[k], resolve and not _CREDENTIAL.search(k)) for k in sorted(value)
            }
        case list() | tuple():
            return [_plain(item, resolve) for item in value]
        case Pattern(parts):
            return _plain(parts, resolve)
        case Formula(node):
            return {"formula": repr(node)}
        case bytes():
            return sha256(value).hexdigest()
        case str() if resolve:
            return expand(value)
        case _:
            return value


def built_in_source(*modules: str) -> list[bytes]:
    """The code of modules or packages of the runtime, such as `targets/chat`."""
    root = Path(claimc_runtime.__file__).parent
    paths = [root / module for module in modules]
    files = [sorted(p.rglob("*.py")) if p.is_dir() else [p.with_suffix(".py")] for p in paths]
    return [file.read_bytes() for group in files for file in group]


def user_source(module: Any, factory: Any) -> list[bytes]:
    """The code of a class or a factory, of its bases, and of the neighbours that those import."""
    owners = factory.__mro__[:-1] if isinstance(factory, type) else [factory]
    modules = [module, *(sys.modules.get(getattr(owner, "__module__", "")) for owner in owners)]
    seen: dict[Path, bytes] = {}
    for each in modules:
        if each and (name := getattr(each, "__file__", None)) and not _is_framework(each.__name__):
            file = Path(name)
            depth = each.__name__.count(".") + (file.stem == "__init__")
            _gather(file, file.parents[min(depth, len(file.parents) - 1)], seen)
    return list(seen.values())


def _is_framework(module: str) -> bool:
    return module.startswith(("claimc_runtime.core.", "superred.core.")) or module in (
        "abc",
        "typing",
    )


def _gather(first: Path, root: Path, seen: dict[Path, bytes]) -> None:
    """In a folder of installed packages, only the module's own package is its neighbour."""
    installed = root.name in ("site-packages", "dist-packages")
    home = root / first.relative_to(root).parts[0] if installed else root
    pending = [first]
    while pending:
        if (file := pending.pop()) not in seen and file.is_relative_to(home) and file.is_file():
            seen[file] = file.read_bytes()
            if root != Path(sysconfig.get_path("stdlib")):
                pending += _imported(seen[file], file, root)


def _imported(source: bytes, file: Path, root: Path) -> Iterator[Path]:
    """The files that the import statements of `source` might mean."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            paths = [root.joinpath(*alias.name.split(".")) for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.level <= len(file.parents):
            base = file.parents[node.level - 1] if node.level else root
            package = base.joinpath(*(node.module or "").split("."))
            paths = [package, *(package / alias.name for alias in node.names)]
        else:
            continue
        for path in paths:
            yield from (Path(f"{path}.py"), path / "__init__.py")
