import json
import subprocess
import sys

from lark import Lark
from lark.parsers.lalr_analysis import LALR_Analyzer

from claimc_dsl.syntax import tables
from claimc_dsl.syntax.scanner import RESERVED
from claimc_dsl.syntax.stuck import CHECKS, STATEMENTS


def test_the_shipped_tables_are_the_grammars():
    assert json.loads(tables.SAVED.read_text()) == tables.analyse(tables.GRAMMAR.read_text()), (
        "run `python -m claimc_dsl.syntax.tables`"
    )


def test_the_grammar_has_no_conflicts():
    lark = Lark(tables.GRAMMAR.read_text(), parser="lalr", lexer="basic", start=list(tables.STARTS))
    LALR_Analyzer(lark.parser.parser.parser_conf, strict=True).compute_lalr()  # Raises at one.


def test_an_edited_grammar_is_used_at_once(tmp_path, monkeypatch):
    edited = tmp_path / "grammar.lark"
    edited.write_text(tables.GRAMMAR.read_text().replace('"goal" expr', '"aim" expr'))
    monkeypatch.setattr(tables, "GRAMMAR", edited)
    loaded = tables.load.__wrapped__()
    assert "aim" in loaded.actions[loaded.starts["spec"]]


def test_a_word_is_never_both_a_keyword_and_a_name():
    for row in tables.load().actions:
        keywords = {terminal for terminal in row if terminal.islower()}
        assert not ("NAME" in row and keywords - RESERVED)
        assert not ("KEY" in row and keywords)


def test_no_word_both_starts_a_statement_and_goes_on_with_one():
    loaded = tables.load()
    starters = {word for word in loaded.actions[loaded.starts["spec"]] if word.islower()}
    assert starters == set(STATEMENTS)
    for row in loaded.actions:
        if ";" in row and "task" not in row and "given" not in row:
            assert not row.keys() & {*STATEMENTS, *CHECKS, "NAME"}


def test_a_task_file_needs_neither_lark_nor_yaml_nor_a_home():
    code = "import sys, claimc_dsl; claimc_dsl.parse('id 1 2', 'a.task'); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env={})
    assert "claimc_dsl.syntax.messages" in done.stdout.split()
    assert not {"lark", "yaml"} & set(done.stdout.split())
