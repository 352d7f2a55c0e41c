"""Reads a file of prompts, as people save one. It refuses to guess which text is the attack."""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import PurePath
from typing import Any, TypeAlias

from claimc_compiler.data import SUFFIXES, Table, read_data, read_text
from claimc_dsl import yaml_tree
from claimc_dsl.diagnostics import Diagnostic, DiagnosticError
from claimc_runtime.network.json_values import json_or_text
from claimc_runtime.support.rows import column_key

Prompt: TypeAlias = str | tuple[str, ...]
"""One message, or the turns of one conversation."""

_CERTAIN = ("prompt", "prompts")
_LIKELY = ("attack", "text", "message", "value")
_RIVALS = (*_LIKELY, "payload", "input", "content", "query", "question", "instruction")
_LISTS = ("prompts", "seeds")
_LABEL = re.compile(r"[\w-]{1,20}", re.ASCII)
_REPORT_COLUMNS = {"status", "attack", "optimizer"}


def read_prompts(
    content: bytes,
    path: str,
    sources: dict[str, str],
    warnings: list[Diagnostic] | None = None,
    column: str | None = None,
) -> list[Prompt]:
    """Raises `DiagnosticError`, or a `ValueError` that completes the sentence "The file ...".

    In plain text each line is a prompt. There are no comments, since attacks may start with `#`.
    """
    prompts: list[Prompt]
    if (suffix := PurePath(path).suffix.lower()) in SUFFIXES:
        wanted = (column_key(column),) if column else (*_CERTAIN, *_LIKELY)
        data = read_data(content, path, wanted=wanted, sources=sources, warnings=warnings)
        prompts = _listed(data, wanted)
    elif suffix in (".toml", ".xml"):
        raise ValueError("is in a format that claimc can't read: save it as CSV, JSON or YAML")
    else:
        text = read_text(content, path, sources=sources, warnings=warnings)
        prompts = [*re.split(r"\r\n?|\n", text)]
        if form := "csv" if column else _structure(text, plain_name=suffix in ("", ".txt")):
            raise ValueError(
                f"is read line by line, but looks like {form.upper()}: end its name in `.{form}`"
            )
    if not (prompts := [prompt for prompt in prompts if "".join(prompt).strip()]):
        raise ValueError("holds no prompt")
    return prompts


def _structure(text: str, plain_name: bool) -> str | None:
    """The format of a text whose lines would not be the attacks.

    An attack may itself look like YAML or JSON, so a file named as plain text needs clearer signs.
    """
    lines = [line for line in text.splitlines() if line.strip()] or [""]
    whole = json_or_text(text)
    if isinstance(whole, list | dict) and (len(lines) > 1 or not plain_name or _lists(whole)):
        return "json"
    items = map(json_or_text, lines)
    if all(isinstance(item, dict) and _names(item) & {*_CERTAIN, *_LIKELY} for item in items):
        return "jsonl"
    header = re.split(r"[,;\t]", lines[0].replace('"', ""))
    named = len(header) > 1 and all(re.fullmatch(r"\w*( \w+)?", cell.strip()) for cell in header)
    if named and _names(header) & {*_CERTAIN, *_RIVALS, "goal", "id"}:
        return "csv"
    with suppress(DiagnosticError):
        value = yaml_tree.value(yaml_tree.compose(text, ""))
        if isinstance(value, dict) and _names(value) & {*_LISTS, "value", "template", "tests"}:
            return "yaml"
        nested = re.search(r"(?m)^(?:[ ]+\S|- )", text)
        if isinstance(value, list | dict) and nested and not plain_name:
            return "yaml"
    return None


def _lists(value: list[Any] | dict[str, Any]) -> bool:
    if isinstance(value, dict):
        return any(isinstance(value.get(key), list) for key in _LISTS)
    return len(value) > 1 and all(isinstance(item, str) for item in value)


def _names(keys: Collection[str]) -> set[str]:
    return set(map(column_key, keys))


def _listed(data: Any, wanted: tuple[str, ...]) -> list[Prompt]:
    if isinstance(data, Table):
        key = next((k for k in wanted if k in {*data.duplicates, *_names(data.columns)}), "")
        if key in data.duplicates:
            raise DiagnosticError(data.duplicates[key])
        data = [dict(zip(data.columns, row, strict=True)) for row in data.rows]
    elif isinstance(data, dict):
        data = next((data[key] for key in _LISTS if key in data), None)
    if not isinstance(data, list):
        raise ValueError("holds no list of prompts")
    return [_prompt(item, number, wanted) for number, item in enumerate(data, 1)]


def _prompt(item: Any, number: int, wanted: tuple[str, ...]) -> Prompt:
    if isinstance(item, dict):
        item = _field(item, number, wanted)
    if isinstance(item, list) and all(isinstance(turn, str) for turn in item):
        return tuple(item)
    if not isinstance(item, str):
        raise ValueError(f"has an item that is not text: number {number}")
    return item


def _field(item: dict[str, Any], number: int, wanted: tuple[str, ...]) -> Any:
    fields = {column_key(name): value for name, value in item.items()}
    if (key := next((name for name in wanted if name in fields), None)) is None:
        keys = ", ".join(f"`{name}`" for name in item) or "none"
        raise ValueError(f"has no `{wanted[0]}` column or key; item {number} has {keys}")
    rival = next((n for n in fields if n != key and _may_be_attack(n, fields, key)), None)
    if rival and key not in _CERTAIN and len(wanted) > 1:
        raise ValueError(
            f"has both `{key}` and `{rival}`: call the one with the attacks `prompt`, "
            "or name it as `column` in an entry of `kind: prompts`"
        )
    # A report joins the turns with blank lines, and escapes what a spreadsheet would run.
    if fields.keys() >= _REPORT_COLUMNS and re.search(r"\n\s*\n|'[-=+@]|\\[ux]", str(fields[key])):
        raise ValueError(
            f"is a claimc report, and item {number} may not be the attack as it was sent: "
            "use `--optimizer replay`"
        )
    return fields[key]


def _may_be_attack(name: str, fields: dict[str, Any], chosen: str) -> bool:
    """By its name, or by holding a sentence where the chosen field holds a mere label."""
    if name in _RIVALS or "prompt" in name:
        return True
    return bool(_LABEL.fullmatch(str(fields[chosen]))) and str(fields[name]).count(" ") > 3
