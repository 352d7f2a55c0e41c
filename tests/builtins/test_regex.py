import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from claimc_runtime.core.compiled import EvaluationError
from claimc_runtime.support.builtins.regex import MAX_PATTERN, find_all, matches, problem


@pytest.mark.parametrize(
    ("text", "pattern", "expected"),
    [
        ("order 17 paid", r"\d+", True),
        ("order 17 paid", r"^\d+", False),
        ("ÉTÉ", "(?i)été", True),
        ("a\nb", "a.b", False),
        ("a\nb", "(?s)a.b", True),
        ("", "", True),
        ("a\0b", "a\0b", True),
        ("a\ud800b", "^a.b$", True),
        ("a\ud800b", "\ud800", True),
        ("a" * 100_000 + "!", "^(a+)+$", False),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_matches(text, pattern, expected):
    assert matches(text, pattern) is expected


@pytest.mark.parametrize(
    ("text", "pattern", "expected"),
    [
        ("a=1 b=2", r"(\w)=(\d)", ["a", "b"]),
        ("ab b", "(a)?b", ["a", ""]),
        ("é€😀", "x*", ["", "", "", ""]),
        ("aaa", "^a", ["a"]),
        ("<\udc80>", "<(.)>", ["\udc80"]),
        ("é", r"\C", ["\ufffd", "\ufffd"]),
    ],
    ids=ascii,
)
def test_find_all(text, pattern, expected):
    assert find_all(text, pattern) == expected


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.text("ab é😀\n"),
    st.sampled_from(["a", "a*", "(a|é)+", "[^a]", ".", "(?:ab)?", "a(b*)", "^.", "(?m)^a", " +"]),
)
def test_they_agree_with_pythons_own(text, pattern):
    assert find_all(text, pattern) == re.findall(pattern, text)
    assert matches(text, pattern) == bool(re.search(pattern, text))


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("(a", "missing )"),
        ("a(?=b)", "no lookahead"),
        ("(?<!a)b", "lookbehind"),
        (r"(a)\1", "no backreferences"),
        (r"a\Z", r"`\z`"),
        ("a{2000}", "repetition"),
        (r"\pL{1000}" * 20, "too large"),
        ("a" * (MAX_PATTERN + 1), "longer than"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_pattern_is_explained_and_nothing_is_logged(pattern, words, capfd):
    assert words in problem(pattern)
    for function in (matches, find_all):
        with pytest.raises(EvaluationError, match="is not a regular expression"):
            function("a", pattern)
    assert capfd.readouterr() == ("", "")


def test_a_good_pattern_has_no_problem():
    assert problem(r"(?i)\bkiwi\d{1,3}\z") is None
