"""The syntax of `attack`, `benign`, `severity` and `advice`."""

import pytest

from claimc_dsl import ast
from claimc_dsl.formatter import format_source
from claimc_dsl.render import render
from tests.dsl.support import at, errors, spec

WORDS = ["attack", "benign", "say", "inject", "into", "severity", "advice", "passed", "steps"]


@pytest.mark.parametrize("word", WORDS)
def test_no_new_word_is_reserved(word):
    source = f"task {word} for {word} in [1] {{\n  let {word} = 1 +\n    {word}\n  goal {word}\n}}"
    text = (
        f"tasks:\n  {word}:\n    for: {{{word}: [1]}}\n    let: {{{word}: 1 + {word}}}\n"
        f"    goal: '{{{{ {word} }}}}'"
    )
    assert spec(source) == spec(text, "a.yaml")
    assert spec(source).statements[0].body[1].value.text == word


def test_into_may_start_the_next_line():
    (attack,) = spec('attack a {\n  inject into\n    into controllable "b"\n}').statements
    (inject,) = attack.body
    assert isinstance(inject, ast.Inject)
    assert (inject.value.text, inject.into.patterns[0].name) == ("into", "b")


@pytest.mark.parametrize(
    ("source", "code", "marked", "advice"),
    [
        ('attack my-attack { say "x" }', "E115", "my-attack", "my_attack"),
        ('attack a { say "a", "b" }', "E101", ",", "write a list"),
        ('attack a { inject "x" into "b" }', "E101", '"', "into controllable"),
        ('attack a { inject "x" into config "b" }', "E108", 'config "b"', "`controllable`"),
        ('attack a { sya "x" }', "E107", "sya", "`say`"),
        ("attack a { expect true }", "E101", "expect", "`benign`"),
        ("attack a if b for c in d {}", "E101", "for", "an attack has one `if`"),
        ('benign b {\n  say "x"\n', "E102", "{", "this benign check is never closed"),
        ("benign b { given a = 1 }", "E101", "given", "belongs in an example"),
    ],
)
def test_one_mistake_gives_one_error(source, code, marked, advice):
    (error,) = errors(source)
    assert (error.code, at(source, error.span)) == (code, marked)
    assert advice in render([error], {"a.task": source})


@pytest.mark.parametrize(
    ("attack", "code", "marked", "advice"),
    [
        ("{say: x}", "E121", "say", "under `steps`"),
        ("{steps: [x]}", "E123", "x", "a step"),
        ("{steps: [{say: x, into: y}]}", "E121", "y", "write `inject`"),
        ("{steps: [{say: x, inject: y}]}", "E121", "inject", "only one"),
        ("{steps: [{into: y}]}", "E122", "{into: y}", "`say` or `inject`"),
        ("{steps: [{say: x}], success: y}", "E121", "success", "a key of a task"),
    ],
)
def test_one_mistake_in_yaml_gives_one_error(attack, code, marked, advice):
    source = f"attacks:\n  a: {attack}"
    (error,) = errors(source, "a.yaml")
    assert (error.code, at(source, error.span)) == (code, marked)
    assert advice in render([error], {"a.yaml": source})


def test_parsing_goes_on_inside_a_block_whose_header_is_broken():
    source = 'benign "b" {\n  expect a = 1\n}\nattack {\n  say :\n}\nseverity "low"'
    assert [error.span.line for error in errors(source)] == [1, 2, 4, 5]


def test_the_layout():
    text = '"' + "a long text " * 6 + '"'
    source = f"""severity"low";attack a for x in xs if x{{say x;inject {text} into controllable'b'}}
benign b{{say"x";expect y}}"""
    lines = ['severity "low"', "", "attack a for x in xs if x {", "  say x", f"  inject {text}"]
    lines += [
        '    into controllable "b"',
        "}",
        "",
        "benign b {",
        '  say "x"',
        "  expect y",
        "}",
        "",
    ]
    assert format_source(source, "a.task").split("\n") == lines
