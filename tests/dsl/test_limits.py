import codecs

import pytest

from claimc_dsl.diagnostics import DiagnosticError
from claimc_dsl.formatter import format_source
from claimc_dsl.limits import MAX_DEPTH, MAX_SPEC_BYTES
from claimc_dsl.source import decode
from tests.dsl.support import errors, spec

MANY = 50_000


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("(", ")"),
        ("[", "]"),
        ("{a: ", "}"),
        ("f(", ")"),
        ('"{{', '}}"'),
        ("not ", ""),
        ("-", ""),
        ("a if b else ", ""),
        ("", ".b"),
    ],
)
def test_deep_expressions_are_refused(opening, closing):
    source = f"let a = {opening * MANY}a{closing * MANY}"
    assert [error.code for error in errors(source)] == ["E116"]


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.task", "task t {" * MANY),
        ("a.task", "id a" + " + b - c" * MAX_DEPTH),
        ("a.task", "task t for a in b" + ".c" * MAX_DEPTH + " {}"),
        ("a.task", 'example "e" { given f(a' + ".c" * MAX_DEPTH + ") = 1 }"),
        ("a.task", "via controllable where a" + ".c" * MAX_DEPTH),
        ("a.task", "#" * (MAX_SPEC_BYTES + 1)),
        ("a.yaml", "[" * MANY),
        ("a.yaml", "- " * MANY),
        ("a.yaml", "a: " + "{a: " * MANY),
        ("a.yaml", "let: {a: '" + "(" * MANY + "'}"),
        ("a.yaml", "param: {a: " + "[" * 40 + "'{{ a" + ".b" * 40 + " }}'" + "]" * 40 + "}"),
        ("a.yaml", "- &a0 x\n" + "".join(f"- &a{n + 1} [*a{n}]\n" for n in range(100))),
        ("a.yaml", "- &a0 x\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))),
        ("a.yaml", f"- &a {'x' * 100_000}\n" + "- *a\n" * 100),
        ("a.json", "[" * MANY),
    ],
    ids=lambda value: value[:24],
)
def test_past_a_limit(path, source):
    assert [error.code for error in errors(source, path)] == ["E116"]


@pytest.mark.parametrize(
    ("opening", "closing"),
    [("[", "]"), ('"{{', '}}"'), ("(a or ", ")"), ("[x for x in y if ", "]")],
)
def test_the_deepest_expression_allowed_parses_and_formats(opening, closing):
    source = f"let a = {opening * (MAX_DEPTH - 1)}a{closing * (MAX_DEPTH - 1)}"
    assert spec(format_source(source, "a.task")) == spec(source)


def test_a_long_run_is_not_deep():
    (statement,) = spec("id a" + " or a" * 2000).statements
    assert len(statement.value.operands) == 2001


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (b"", "utf-16-le"),
        (b"", "utf-16-be"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
def test_decoding(mark, encoding):
    assert decode(mark + "a\r\né\r😀\n".encode(encoding), "a.task") == "a\né\n😀\n"


@pytest.mark.parametrize(
    ("data", "expected"),
    [("a\r\néb".encode() + b"\xe9", ("E117", 2, 3)), (b" " * (MAX_SPEC_BYTES + 1), ("E116", 1, 1))],
    ids=["latin-1", "large"],
)
def test_bytes_that_are_refused(data, expected):
    with pytest.raises(DiagnosticError) as caught:
        decode(data, "a.task")
    (error,) = caught.value.diagnostics
    assert (error.code, error.span.line, error.span.column) == expected
