import pytest

from claimc_dsl import ast
from claimc_dsl.diagnostics import DiagnosticError
from tests.dsl.support import at, expr, nodes


def shape(node):
    """An expression in prefix form, which shows its grouping."""
    match node:
        case ast.Name(text):
            return text
        case ast.Number(value) | ast.Bool(value):
            return repr(value)
        case ast.Text() if node.literal is not None:
            return repr(node.literal)
        case ast.Call(function):
            head = function.text
        case ast.Access(optional=True):
            head = "Access?"
        case _:
            head = getattr(node, "op", type(node).__name__)
    return f"({' '.join([head, *map(shape, ast.children(node))])})"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("a or b and not c == d", "(or a (and b (Not (== c d))))"),
        ("a or b or c", "(or a b c)"),
        ("(a or b) or c", "(or (or a b) c)"),
        ("a if b else c if d else e", "(Choice b a (Choice d c e))"),
        ("a ?? b ?? c == d", "(== (Default a b c) d)"),
        ("a ?? b + c", "(Default a (+ b c))"),
        ("a - b - c + d", "(+ (- a b c) d)"),
        ("a + b * c % d", "(+ a (% (* b c) d))"),
        ("-1", "-1"),
        ("a -1", "(- a 1)"),
        ("--1.5", "(Negate -1.5)"),
        ("-(1)", "(Negate 1)"),
        ("-a.b", "(Negate (Access a 'b'))"),
        ("1_000 + 1e3 + 2E-1", "(+ 1000 1000.0 0.2)"),
        ("12345678901234567890", "12345678901234567890"),
        ("a not in b", "(Not (in a b))"),
        ("a not icontains b", "(Not (icontains a b))"),
        ("not a matches b", "(Not (matches a b))"),
        ("a.f(b).g()", "(g (f a b))"),
        ("1.abs()", "(abs 1)"),
        ("a?.b?[0]['c']", "(Access (Access? (Access? a 'b') 0) 'c')"),
        ("[true, null, [],]", "(List True (Null) (List))"),
        ("any(x for x in xs if p if q)", "(any (Comprehension xs p q x))"),
        ("[a if b else c for k, v in m for w in v]", "(Comprehension m v (Choice b a c))"),
        ("call.from.in.true", "(Access (Access (Access call 'from') 'in') 'true')"),
        ("contains contains contains", "(contains contains contains)"),
        ("not matches", "(Not matches)"),
        ("notable or order and iffy in inner", "(or notable (and order (in iffy inner)))"),
        ("True == None", "(== True None)"),
        ("NAME + KEY + DIGITS", "(+ NAME KEY DIGITS)"),
        ("a  # why\n  and\nb", "(and a b)"),
    ],
)
def test_grouping(source, expected):
    assert shape(expr(source)) == expected


def test_slices_keep_which_bound_is_missing():
    bounds = [(node.start, node.stop) for node in map(expr, ["x[1:]", "x[:1]", "x[:]"])]
    assert bounds == [(expr("1"), None), (None, expr("1")), (None, None)]


def test_any_word_or_plain_text_is_a_key():
    node = expr('{if: 1, true: 2, "a b": 3, größe: 4,}')
    assert [key.text for key, _ in node.entries] == ["if", "true", "a b", "größe"]


def test_each_node_covers_its_own_characters():
    source = '(a + (b)) * -2 - f(x for x in [1]).k not in\n  "é😀 {{ m?[0] }}"'
    assert [at(source, node.span) for node in nodes(expr(source))] == [
        *(source, source, "(a + (b)) * -2 - f(x for x in [1]).k", "(a + (b)) * -2", "a + (b)"),
        *("a", "b", "-2", "f(x for x in [1]).k", "f(x for x in [1])", "f", "x for x in [1]"),
        *("x", "for x in [1]", "x", "[1]", "1", "k", '"é😀 {{ m?[0] }}"', "m?[0]", "m", "0"),
    ]


@pytest.mark.parametrize("source", ["007", "1e999", "0x10", "5px", "1.2.3", "1__0", "9" * 5000])
def test_bad_numbers(source):
    with pytest.raises(DiagnosticError) as caught:
        expr(source)
    assert [each.code for each in caught.value.diagnostics] == ["E105"]


@pytest.mark.parametrize("source", ["", "a; b", "a\nb", "x²", "\ufb01le"])
def test_not_an_expression(source):
    with pytest.raises(DiagnosticError):
        expr(source)
