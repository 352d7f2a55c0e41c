"""What must hold for any bytes. Each function raises if it doesn't, and needs no fuzzer to run."""

import json
import sys
from collections.abc import Callable, Iterable, Mapping
from io import BytesIO
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

from claimc.claims.loading import check
from claimc.project.reader import read_project
from claimc_compiler.data import SUFFIXES, Table, read_data
from claimc_compiler.files import Files
from claimc_dsl.diagnostics import Diagnostic, DiagnosticError
from claimc_dsl.formatter import format_source
from claimc_dsl.render import render
from claimc_dsl.source import decode
from fuzz import corpus, samples, traffic


def run_dsl(content: bytes) -> None:
    if (text := _decoded(content)) is not None:
        _check(text, "fuzzed.task")


def run_fmt(content: bytes) -> None:
    """`format_source` itself compares the trees before and after."""
    try:
        formatted = format_source(decode(content, "fuzzed.task"), "fuzzed.task")
    except DiagnosticError:
        return
    assert format_source(formatted, "fuzzed.task") == formatted


def run_yaml(content: bytes) -> None:
    if (text := _decoded(content)) is not None:
        _check(text, "fuzzed.task.yaml")
        if text.startswith(("{", "[")):
            _check(text, "fuzzed.json")


def run_project(content: bytes) -> None:
    """Only validates: no class is imported, no variable read and no host contacted."""
    if (text := _decoded(content)) is not None:
        _report(read_project(text, "claimc.yaml")[1], {"claimc.yaml": text})


def run_data(content: bytes) -> None:
    for suffix in set(SUFFIXES) - {".ndjson", ".yml"}:
        _read_data(content, suffix)


def run_workbook(content: bytes) -> None:
    """The input is a sheet's XML: changed bytes of the archive would only fail its checksum."""
    _read_data(workbook(content), ".xlsx")


def workbook(sheet: bytes) -> bytes:
    with ZipFile(packed := BytesIO(), "w") as archive:
        archive.writestr("xl/worksheets/a.xml", sheet)
        for name, part in samples.WORKBOOK_PARTS.items():
            archive.writestr(name, part)
    return packed.getvalue()


def _read_data(content: bytes, suffix: str) -> None:
    sources: dict[str, str] = {}
    try:
        value = read_data(content, f"data{suffix}", wanted=("id", "goal"), sources=sources)
    except DiagnosticError as error:
        assert error.diagnostics
        _report(error.diagnostics, sources)
        return
    if isinstance(value, Table):
        assert all(len(row) == len(value.columns) for row in value.rows)
    else:
        json.dumps(value, allow_nan=False)


def _check(text: str, name: str) -> None:
    """Checking compiles the generated module and builds its tasks, with and without examples."""
    for examples in (False, True) if "example" in text else (False,):
        files = Files(Path.cwd(), unsaved={Path(name): text})
        checked = check([name], files, examples=examples)
        _report(checked.diagnostics, files.sources)
        for module in checked.modules:
            assert sys.modules.pop(module.name)
        if not checked.ok:
            return


def _decoded(content: bytes) -> str | None:
    try:
        return decode(content, "fuzzed")
    except DiagnosticError as error:
        _report(error.diagnostics, {})
        return None


def _report(diagnostics: Iterable[Diagnostic], sources: Mapping[str, str]) -> None:
    for diagnostic in diagnostics:
        span = diagnostic.span
        if span.path in sources:
            assert 1 <= span.line <= sources[span.path].count("\n") + 1, diagnostic
        report = render([diagnostic], sources)
        assert not any(char in report for char in "\x1b\r\0"), diagnostic
        report.encode()


class Target(NamedTuple):
    run: Callable[[bytes], None]
    seeds: Callable[[], list[bytes]]
    spec_name: str | None = None
    """For inputs that are specs, a file name that tells their spelling."""


TARGETS = {
    "dsl": Target(run_dsl, corpus.dsl, "a.task"),
    "fmt": Target(run_fmt, corpus.dsl, "a.task"),
    "yaml": Target(run_yaml, corpus.yaml, "a.yaml"),
    "project": Target(run_project, corpus.project),
    "data": Target(run_data, corpus.data),
    "workbook": Target(run_workbook, samples.sheets),
    "wire": Target(traffic.run_wire, samples.responses),
    "proxy": Target(traffic.run_proxy, samples.exchanges),
    "blocks": Target(run_dsl, corpus.blocks, "a.task"),
}
