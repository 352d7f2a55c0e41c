"""Runs the editors' grammar on a real TextMate engine, and holds it against our scanner."""

import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given

from claimc_dsl.syntax.lalr import terminals
from claimc_dsl.syntax.scanner import scan
from tests.dsl.support import quick, specs

highlight = pytest.importorskip("babi.highlight", reason="babi has the TextMate engine")

EXTENSION = Path(__file__).parents[2] / "editors" / "vscode"
EVERYTHING = (Path(__file__).parent / "specs" / "everything.task").read_text()


@pytest.fixture(scope="module")
def scopes(tmp_path_factory):
    """Gives the innermost scope of each character of a source."""
    (grammar,) = json.loads((EXTENSION / "package.json").read_text())["contributes"]["grammars"]
    folder = tmp_path_factory.mktemp("grammars")
    shutil.copy(EXTENSION / grammar["path"], folder / f"{grammar['scopeName']}.json")
    compiler = highlight.Grammars(str(folder)).compiler_for_scope(grammar["scopeName"])

    def scopes(source):
        state, found = compiler.root_state, []
        for number, line in enumerate(source.split("\n")):
            state, regions = highlight.highlight_line(compiler, state, line + "\n", number == 0)
            row = [""] * (len(line) + 1)
            for region in regions:
                row[region.start : region.end] = [region.scope[-1]] * (region.end - region.start)
            found += row
        return found

    return scopes


@pytest.mark.parametrize(
    ("source", "word", "scope"),
    [
        ("task leak {", "leak", "entity.name.function"),
        ("let config = 1", "config", "variable.other.definition"),
        ("id row.goal", "goal", "variable.other.property"),
        ("id call.from", "from", "variable.other.property"),
        ("let a = {if: 1}", "if", "variable.other.property"),
        ("let a = [\n  score,\n]", "score", "source"),
        ("id letter + order", "order", "source"),
        ("id 1; goal g", "goal", "keyword"),
        ('goal "a # b" # c', "# c", "comment"),
        ('goal "{{ {a: {b: 1}} }} c"', " c", "string"),
        ('goal "{{ f("x") }}"', "f", "entity.name.function"),
        ('goal r"\\d {{ a }}"', "\\d {{ a }}", "string"),
        ('goal "\\d"', "\\d", "invalid"),
        ('goal "{{ "{{" }}"; id 7', "7", "constant.numeric"),
    ],
)
def test_scope(scopes, source, word, scope):
    start = source.rindex(word)
    assert all(each.startswith(scope) for each in scopes(source)[start : start + len(word)])


def test_every_keyword_of_the_grammar_is_coloured(scopes):
    source = EVERYTHING + "id not a contains b and c matches false\n"
    source += "read a from query as bool; read b from query as number"
    found = scopes(source)
    kinds = ("keyword", "storage", "support", "constant")
    coloured = {token.text for token in scan(source) if found[token.start].startswith(kinds)}
    keywords = {word for word in terminals() if word.islower()}
    assert keywords - coloured == set()


@quick
@given(source=specs)
def test_text_and_code_are_told_apart_as_the_scanner_does(scopes, source):
    found = scopes(source)
    for token in scan(source):
        if token.kind in ("CHARS", "WORD", "DIGITS"):
            in_text = found[token.start].startswith(("string", "constant.character"))
            assert in_text == (token.kind == "CHARS"), token
