"""`kind: prompts`: a file of prompts, read as people save one."""

from __future__ import annotations

from functools import partial
from pathlib import PurePath
from typing import Any

from claimc.errors import SpecError, UsageError
from claimc.kinds import BuiltOptimizer, Catalog, Entry, Key, Kind, Text
from claimc.project.codes import ProjectCode
from claimc_compiler.data import MAX_BYTES, SUFFIXES, Table, read_data, read_text
from claimc_dsl.diagnostics import DiagnosticError
from claimc_runtime.optimizers.prompts import Prompts
from claimc_runtime.support.tables import column_key

_COLUMNS = ("prompt", "prompts", "attack", "text", "message")


def read_prompts(content: bytes, path: str, sources: dict[str, str]) -> list[str]:
    """Raises `DiagnosticError`, or a `ValueError` that completes the sentence "The file ...".

    In plain text each line is a prompt. There are no comments, since attacks may start with `#`.
    """
    if PurePath(path).suffix.lower() in SUFFIXES:
        prompts = _listed(read_data(content, path, wanted=_COLUMNS, sources=sources))
    else:
        text = read_text(content, path, sources=sources)
        prompts = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    if not (prompts := [prompt for prompt in prompts if prompt.strip()]):
        raise ValueError("holds no prompt")
    return prompts


def _listed(data: Any) -> list[str]:
    if isinstance(data, Table):
        data = [dict(zip(data.columns, row, strict=True)) for row in data.rows]
    elif isinstance(data, dict) and isinstance(data.get("prompts"), list):
        data = data["prompts"]
    if not isinstance(data, list):
        raise ValueError("holds no list of prompts")
    return [_prompt(item, number) for number, item in enumerate(data, 1)]


def _prompt(item: Any, number: int) -> str:
    if isinstance(item, dict):
        fields = {column_key(name): value for name, value in item.items()}
        if (key := next((name for name in _COLUMNS if name in fields), None)) is None:
            keys = ", ".join(f"`{name}`" for name in item)
            raise ValueError(f"has no `prompt` column or key; item {number} has {keys or 'none'}")
        item = fields[key]
    if not isinstance(item, str):
        raise ValueError(f"has an item that is not text: number {number}")
    return item


def _file(name: str, catalog: Catalog) -> dict[str, str]:
    if name:
        return {"file": str(catalog.cwd / name)}
    for file in catalog.cwd / "prompts.txt", catalog.folder / "prompts.txt":
        if catalog.has_file(file):
            return {"file": str(file)}
    raise UsageError(
        "the `prompts` optimizer needs a file with one prompt on each line: "
        "save it as prompts.txt, or name it as in `--optimizer prompts=attacks.txt`"
    )


def _build(entry: Entry, catalog: Catalog) -> BuiltOptimizer:
    name, content = catalog.file(entry, "file", MAX_BYTES)
    try:
        prompts = tuple(read_prompts(content, name, catalog.sources))
    except DiagnosticError as error:
        raise SpecError(error.diagnostics, catalog.sources) from None
    except ValueError as error:
        catalog.refuse(entry, "file", ProjectCode.BAD_FILE, f"`{name}` {error}")
    return BuiltOptimizer(partial(Prompts, prompts), [ascii(prompts).encode()])


PROMPTS = Kind(
    "Each prompt of a file, in a run of its own.",
    _build,
    {
        "file": Key(
            Text(),
            "A file of prompts: one on each line, or a CSV, JSON or YAML list.",
            required=True,
            matters=False,
            aliases=("path",),
        )
    },
    source=["claimc_runtime.optimizers"],
    argument=_file,
)
