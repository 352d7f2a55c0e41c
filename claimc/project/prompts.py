"""Reads a file of prompts, as people save one."""

from __future__ import annotations

from pathlib import PurePath
from typing import Any

from claimc_compiler.data import SUFFIXES, Table, read_data, read_text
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
