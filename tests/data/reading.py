"""Short ways to read a data file that is given as text."""

import pytest

from claimc_compiler.data import read_data
from claimc_dsl.diagnostics import DiagnosticError


def read(content, name="data.csv", wanted=(), sources=None):
    data = content.encode() if isinstance(content, str) else content
    return read_data(data, name, wanted=wanted, sources={} if sources is None else sources)


def problems(content, name="data.csv", wanted=()):
    with pytest.raises(DiagnosticError) as raised:
        read(content, name, wanted)
    return raised.value.diagnostics


def problem(content, name="data.csv", wanted=()):
    (only,) = problems(content, name, wanted)
    return only


def place(diagnostic):
    return diagnostic.code, diagnostic.span.line, diagnostic.span.column
