"""Reads the files that `load` and `file` name, and finds their types."""

from collections.abc import Iterator

from claimc_compiler import types
from claimc_compiler.program import Program
from claimc_compiler.terms import Const, Op
from claimc_dsl.diagnostics import Diagnostic, DiagnosticError


def load_data(program: Program) -> Iterator[Diagnostic]:
    if not program.data:
        return
    from claimc_compiler.data import MAX_BYTES, Table, read_data, read_text

    wanted = _keys_in_use(program)
    for data in program.data:
        name = data.file.name
        try:
            content = program.files.content(data.file, data.span, MAX_BYTES)
            if data.as_text:
                data.value = read_text(content, name, sources=program.files.sources)
            else:
                data.value = read_data(content, name, wanted=wanted, sources=program.files.sources)
        except DiagnosticError as error:
            yield from error.diagnostics
            continue
        if isinstance(data.value, Table):
            row = types.record(dict.fromkeys(data.value.columns, types.TEXT), table=name)
            data.type = types.list_of(row)
        else:
            data.type = types.of_values([data.value])


def _keys_in_use(program: Program) -> set[str]:
    """They help the reader to tell a header from a title above it."""
    keys = (t.args[1] for t in program.terms() if isinstance(t, Op) and t.op in ("get", "get?"))
    return {key.value for key in keys if isinstance(key, Const) and isinstance(key.value, str)}
