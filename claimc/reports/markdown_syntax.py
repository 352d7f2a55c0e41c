"""Writes GitHub-flavoured Markdown in which stored text stays text.

Stored text stands only inside code spans and fences. Escapes would not do: sites still make links
of addresses and notify whoever an `@name` names.
"""

import re
from collections.abc import Iterable, Sequence

from claimc.reports.text import clip, one_line, visible

_PLAIN_WORD = re.compile(
    r"""[\"(]?(?:[^\W_]+(?:['-][^\W_]+|[,./:]\d+)*%?|[<>]\d+%|\$[\d.]+|[-=<]|…and)[\")]?[.,:;]?"""
)


def code(text: str, limit: int = 200) -> str:
    text = one_line(text, limit) or " "
    ticks = _ticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def fence(text: str) -> str:
    """A block inside a list item."""
    text = clip(visible(text), 800)
    ticks = _ticks(text, 3)
    return "\n".join(f"  {line}" for line in (f"{ticks}text", *text.split("\n"), ticks))


def prose(text: str, limit: int = 1000) -> str:
    """Sentences that may quote a name: any word that could be markup becomes code.

    It must not start a line, where a `-` or a `1.` would open a list.
    """
    words = one_line(text, limit).split(" ")
    return " ".join(w if _PLAIN_WORD.fullmatch(w) else _code_word(w) for w in words)


def _code_word(word: str) -> str:
    bare = word.rstrip(".,:;") or word
    return code(bare.replace("`", "")) + word[len(bare) :]


def header(cells: Sequence[str]) -> str:
    """The head of a table of one label and then figures."""
    return row(cells) + "|:--|" + "--:|" * (len(cells) - 1) + "\n"


def row(cells: Iterable[str]) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |\n"


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
