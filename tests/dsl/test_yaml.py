import json
import sys
import typing
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from claimc_dsl import ast, yaml_tree
from claimc_dsl.render import render
from tests.dsl.support import at, errors, expr, nodes, quick, spec

SPECS = Path(__file__).parent / "specs"
DSL = (SPECS / "everything.task").read_text()
YAML = (SPECS / "everything.task.yaml").read_text()
TASK = "tasks:\n  t:\n    goal: g\n"


def value(text, path="a.yaml"):
    return yaml_tree.value(yaml_tree.compose(text, path))


def body(lines):
    return spec(f"{TASK}    success: s\n    {lines}", "a.yaml").statements[0].body[2:]


@pytest.fixture(params=["libyaml", "python"])
def either_scanner(request, monkeypatch):
    if request.param == "python":
        monkeypatch.setattr(yaml, "__with_libyaml__", False)


def test_both_spellings_give_one_tree(either_scanner):
    tree = spec(DSL)
    assert {type(node) for node in nodes(tree)} >= set(typing.get_args(ast.Statement))
    assert spec(YAML, "a.task.yaml") == tree
    assert spec("\ufeff" + YAML.replace("\n", "\r\n"), "A.YML") == tree


def test_json_is_a_spelling_too():
    document = value(
        YAML.replace("1.10", '"1.10"').replace('["sorry", code]', "'[\"sorry\", code]'")
    )
    assert spec(json.dumps(document, indent="\t"), "a.json") == spec(DSL)


@pytest.mark.parametrize(
    "typed", ["no", "007", "1.10", "12345678901234567890", "2024-01-02", "true", "null", "~", "1e3"]
)
def test_text_is_as_typed(typed):
    statements = body(f"set: {{a: {typed}}}\n    id: {typed}\n    tags: [{typed}]")
    assert (
        statements == spec(f'set config "a" to "{typed}"; id "{typed}"; tags "{typed}"').statements
    )


def test_only_jsons_spellings_are_not_text():
    words = ["on", "No", "True", "NULL", "~", "007", "0x1", "1_0", ".5", "+1", ".inf", "1:30"]
    assert value(f"[{', '.join(words)}]") == words
    assert repr(value("[true, null, -0.5, 1e3, 12345678901234567890, '1', !!str 2]")) == (
        "[True, None, -0.5, 1000.0, 12345678901234567890, '1', '2']"
    )
    assert value("1: a\nb:\n") == {"1": "a", "b": None}


def test_anchors_and_merges():
    text = "a: &a {x: 1, y: 2}\nb: &b {x: 3, z: 4}\nc: {<<: [*a, *b], y: 5}\nd: *b"
    assert (value(text)["c"], value(text)["d"]) == ({"x": 1, "y": 5, "z": 4}, {"x": 3, "z": 4})


@quick
@given(
    st.recursive(
        st.none()
        | st.booleans()
        | st.integers()
        | st.floats(allow_nan=False, allow_infinity=False)
        | st.text(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
        max_leaves=8,
    ),
    st.booleans(),
)
def test_any_json_reads_as_json_does(document, escaped):
    assert value(json.dumps(document, indent="\t", ensure_ascii=escaped), "a.json") == document


def test_surrogate_pairs_in_yaml():
    assert value(r'["\ud83d\ude00", "\ud83d"]') == ["😀", "\ud83d"]


@pytest.mark.parametrize(
    "scalar",
    [
        'f("é😀", HERE)',
        "a and\n      b and\n\n         HERE",
        "'\"it''s\" in HERE'",
        r'"\"\u00e9\x20\ud83d\ude00\\n\" in\t\n HERE"',
        '"a and \\\n      HERE"',
        "|\n      a  # HER E\n        and HERE\n",
        ">-  # why\n      a and\n\n      '{{ HERE }}'\n",
        "&anchor  a or HERE",
        "\n      !!str HERE",
    ],
)
def test_a_name_is_found_inside_any_scalar(scalar, either_scanner):
    source = f"# é😀\n{TASK}    success: {scalar}"
    (name,) = (n for n in nodes(spec(source, "a.yaml")) if n == expr("HERE"))
    assert at(source, name.span) == "HERE"


@quick
@given(
    st.text(st.sampled_from("ab é😀'\"\\\n\t#:-\xa0\x07"), max_size=40),
    st.sampled_from([None, "'", '"', "|", ">"]),
    st.booleans(),
)
def test_a_hole_is_found_however_yaml_writes_its_text(before, style, unicode):
    document = {"tags": before + "{{ X }} z"}
    source = yaml.safe_dump(document, default_style=style, width=20, allow_unicode=unicode)
    (tags,) = spec(source, "a.yaml").statements
    assert tags.values[0].parts[-2:] == (expr("X"), " z")
    assert "".join(tags.values[0].parts[:-2]) == before
    assert at(source, tags.values[0].parts[-2].span) == "X"


@pytest.mark.parametrize(
    ("lines", "code", "marked", "advice"),
    [
        ("example: []", "E121", "example", "`examples`"),
        ("success when: a", "E121", "success when", "`success`"),
        ("let:\n      a: 1\n      success: a", "E121", "success", "indent"),
        ("set:\n      a: b\n      inconclusive: c", "E121", "inconclusive", "indent"),
        ("set:\n      a: b\n      examples: [{expect: c}]", "E121", "examples", "indent"),
        ("set:\n      a:\n        b: 1\n        success: c", "E121", "success", "indent"),
        ("set: [{config: a, to: b, success: c}]", "E121", "success", "indent"),
        ("set: {a: b, when: c}", "E121", "when", "long form"),
        ("id: 1\n  success: a", "E121", "success", "indent"),
        ("id: 1\nsuccess: a", "E121", "success", "top level"),
        ("examples: [{name: a, given: {expect: b}}]", "E121", "expect", "indent"),
        ("examples: [{name: a, expct: b}]", "E121", "expct", "`expect`"),
        ("read: {a: {query: b, attribute: c}}", "E121", "attribute", "only one"),
        ("via: {were: a}", "E121", "were", "`where`"),
        ("examples: [{name: a}]", "E122", "name", "`expect`"),
        ("read: {a: {as: json}}", "E122", "{as: json}", "`query`"),
        ("success:", "E123", "", "nothing"),
        ("success: [a, b]", "E123", "[a, b]", "`and`"),
        ("set: {a: }", "E123", "", "nothing"),
        ("via: []", "E123", "[]", "at least one"),
        ("rationale: {a: b}", "E123", "{a: b}", "quote"),
        ("read: {a: {query: b, optional: yes}}", "E123", "yes", "`true`"),
        ("read: {a: {query: b, as: text}}", "E123", "text", "`json`"),
        ("fn: {f: 1}", "E123", "f", "f(a, b)"),
        ("fn:\n      a.f(b): 1", "E123", "a.f(b)", "name(a, b)"),
        ("id: {{ a }}", "E124", "{{", '"{{ a }}"'),
        ('id: {{ a }} said "b', "E124", "{{", "quote it"),
        ("tags:\n      - {{ a }}", "E124", "{{", "quote it"),
        ("set:\n      a: Refund order #12", "E126", "Refund order", "quote"),
        ("success: !a", "E125", "!a", "`not`"),
        ("id: !!python/name:os.system ''", "E125", "!!python/name:os.system", "tag"),
        ("id: 1\n---\nclaim: a", "E125", "---", "one document"),
        ('success: "a" in b', "E120", "i", "single quotes"),
        ("success: f({a: 1})", "E120", ":", "needs quotes"),
        ("  success: a", "E120", ":", "indented"),
        ("id: 1\n\tsuccess: a", "E120", "\t", "spaces"),
        ("id: &a [*a]", "E120", "*a", "anchor"),
        ("id: a\0", "E120", "\0", "\\u0000"),
        ("goal: again", "E113", "goal", "twice"),
        ('success: a contains "b #c"', "E103", '"b', "at the `#`"),
        ("success: a && b", "E106", "&&", "`and`"),
        ("score: {value: 1, domain: user}", "E109", "user", "subscore"),
        ("target: a{{ b }}", "E110", "b", "holes"),
        ("rationale: a {% if b %}", "E114", "{% if b %}", '{{ "{%" }}'),
        ("let: {my-name: 1}", "E115", "my-name", "my_name"),
        ("set: {a: [1e999]}", "E105", "1e999", "quote"),
    ],
)
def test_one_mistake_gives_one_error_at_its_place(lines, code, marked, advice, either_scanner):
    source = f"{TASK}    {lines}\n"
    (error,) = errors(source, "a.yaml")
    assert (error.code, at(source, error.span)) == (code, marked)
    assert error.span.line > 3
    assert advice in render([error], {"a.yaml": source})


def test_a_key_of_ours_is_a_name_when_it_is_quoted_or_a_common_noun():
    assert body('let: {"via": 1, target: 2}') == spec("let via = 1; let target = 2").statements


def test_one_long_setting_needs_no_dash():
    assert body("set: {config: a, to: b}") == body("set: {a: b}")


def test_every_broken_entry_is_reported():
    source = f"clam: a\n{TASK}    let: {{a: b &&, c: d ||}}\n    success: e =\n  u: 1\n"
    assert [error.span.line for error in errors(source, "a.yaml")] == [1, 5, 5, 6, 7]


@pytest.mark.parametrize(
    ("source", "marked"),
    [
        ('{"a": 1,}', "}" if sys.version_info < (3, 13) else ","),
        ("{'a': 1}", "'"),
        ('{"a": NaN}', "NaN"),
        ("{} x", "x"),
        ('["\\d"]', "\\"),
    ],
)
def test_malformed_json(source, marked):
    (error,) = errors(source, "a.json")
    assert (error.code, at(source, error.span)) == ("E120", marked)


@pytest.mark.parametrize("form", [">-\n      {}\n      {}", "'{}\n      {}'"])
def test_a_folded_comment_may_not_swallow_code(form, either_scanner):
    text = f"{TASK}    success: " + form.format("a  # first", "and b")
    (problem,) = errors(text, "a.yaml")
    assert (problem.code, at(text, problem.span)) == ("E126", "and")


@pytest.mark.parametrize(
    "written",
    [
        '|\n      a  # first\n      + "#"',
        '>\n      a\n      + "#"  # last\n      # and more',
        '>\n      a  # first\n\n      + "#"',
    ],
)
def test_a_comment_that_swallows_nothing(written):
    assert body(f"score: {written}")[0].value == expr('a + "#"')


@pytest.mark.parametrize(
    "code", ['[x.a for x in f(xs) if x != "b"]', "[any(x for x in xs), a.for]", "[[x for x in xs]]"]
)
def test_a_comprehension_needs_no_quotes(code, either_scanner):
    assert body(f"let: {{v: {code}}}")[0].value == expr(code)


@pytest.mark.parametrize(
    ("written", "code", "marked"),
    [
        ("[x for x in a && b]", "E106", "&&"),
        ("[k for k, v in items(m)]", "E123", "[k for k, v in items(m)]"),
        ("555-1234", "E105", "555-1234"),
        ('"123-45-6789"', "E105", '"123-45-6789"'),
    ],
)
def test_code_that_yaml_would_change(written, code, marked):
    text = f"secret:\n  v: {written}"
    (problem,) = errors(text, "a.yaml")
    assert (problem.code, at(text, problem.span)) == (code, marked)


def test_the_two_forms_of_set_do_not_mix():
    (problem,) = errors("set: {prompt: {to: a, when: false}}", "a.yaml")
    assert "long form" in problem.message
    assert body("set: {mail: {to: bob}}")[0].value == expr('{to: "bob"}')
    assert body("set: [{config: mail, to: {to: bob, when: noon}}]")[0].when is None
