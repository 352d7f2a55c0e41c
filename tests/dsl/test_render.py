import re

from claimc_dsl.diagnostics import Diagnostic, Note
from claimc_dsl.render import render
from claimc_dsl.spans import Span


def excerpt(line, column, width=1):
    report = render([Diagnostic("E1", "m", Span.at("a", 1, column, width))], {"a": line})
    return [row[4:] for row in report.splitlines()[3:]]


def test_a_whole_report():
    notes = Note(Span.at("a", 10, 1, 3), "here"), Note(Span.at("b", 1, 2), "there")
    error = Diagnostic("E201", "bad", Span.at("a", 2, 5, 2), "this", "one\ntwo", notes)
    warning = Diagnostic("W201", "odd", Span.at("absent", 3, 4), "that")
    assert render([error, warning], {"a": "\nlet ab" + "\n" * 8 + "end", "b": "xy"}) == (
        "error[E201]: bad\n"
        "  --> a:2:5\n"
        "   |\n"
        " 2 | let ab\n"
        "   |     ^^ this\n"
        "   |\n"
        "10 | end\n"
        "   | --- here\n"
        "  ::: b:1:2\n"
        "   |\n"
        " 1 | xy\n"
        "   |  - there\n"
        "   |\n"
        "   = help: one\n"
        "           two\n"
        "\n"
        "warning[W201]: odd\n"
        " --> absent:3:4\n"
        "  = that\n"
    )


def test_carets_line_up_after_tabs_wide_and_combining_characters():
    assert excerpt("\t日e\u0301 本", 6) == ["    日e\u0301 本", "        ^^"]


def test_a_long_line_is_cut_around_the_place():
    line, carets = excerpt("a" * 5000 + "HERE" + "b" * 5000, 5001, 4)
    assert len(line) < 130
    assert (line[:3], line[-3:], line.index("HERE")) == ("...", "...", carets.index("^^^^"))


def test_a_place_past_the_end_of_its_line():
    assert excerpt("ab", 9) == ["ab", "  ^"]


def test_nothing_quoted_reaches_the_terminal_as_a_control():
    text = "\x1b[2J\0\r\x9b\u202e\ud800\u2028"
    span = Span.at(text, 1, 2, 3)
    report = render([Diagnostic("E1", text + "\n", span, text, text)], {text: text + "x"})
    assert report.replace("\n", "").isprintable()
    assert report.count(r"\x1b[2J\x00") == 5


def test_colour_adds_only_colour():
    errors = [Diagnostic("E1", "m", Span.at("a"), "label", "help")]
    coloured = render(errors, {"a": "x"}, color=True)
    assert "\x1b[1;31m" in coloured
    assert re.sub(r"\x1b\[[0-9;]*m", "", coloured) == render(errors, {"a": "x"})
