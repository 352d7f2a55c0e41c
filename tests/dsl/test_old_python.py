"""Before 3.11.5, `re` matches a possessive group wrongly, and Debian 12 ships 3.11.2."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
# An escape or a class is skipped whole, so that `\)*+` and `[)*+]` are no groups.
POSSESSIVE_GROUP = re.compile(r"\\.|\[(?:\\.|[^]\\])+\]|(\)(?:[*+?]|\{[\d,]+\})\+)")


def possessive_groups(source):
    return [
        node.lineno
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
        if any(POSSESSIVE_GROUP.findall(node.value)) and "()*+,;" not in node.value
    ]


def test_the_search_finds_groups_only():
    assert possessive_groups('a = r"(?:a|b)*+"\nb = r"[ab]*+\\(\\)++"\nc = rf"(?:{a})?+"') == [1, 3]


def test_no_pattern_has_a_possessive_group():
    paths = (
        p for top in ("claimc", "compiler", "dsl", "runtime") for p in (ROOT / top).rglob("*.py")
    )
    sources = {str(path.relative_to(ROOT)): path.read_text(encoding="utf-8") for path in paths}
    found = {
        name: possessive_groups(source)
        for name, source in sources.items()
        if re.search(r"\)(?:[*+?]|\{+[\d,]+\}+)\+", source)
    }
    assert {name: lines for name, lines in found.items() if lines} == {}
