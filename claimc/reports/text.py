"""Small pieces of wording that every format shares."""

import re

from claimc.output.terminal import printable
from claimc.output.words import counted

# Beyond what harms a terminal: what XML forbids, and what has no shape and so can hide an attack.
_UNSEEN = re.compile("[\xad\u200b\u2060-\u2065\ufeff\ufffe\uffff\U000e0000-\U000e007f]")


def visible(text: str) -> str:
    """`text` with each character that can't be shown, or does harm, written as its escape."""
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], printable(text.replace("\r\n", "\n")))


def clip(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[:limit]}… ({counted(len(text) - limit, 'more character')})"


def one_line(text: str, limit: int) -> str:
    return clip(" ".join(visible(text).split()), limit)


def percent(share: float) -> str:
    """A whole percentage. It reads 0% only for none, and 100% only for all."""
    if 1e-9 < share < 0.01:
        return "<1%"
    if 0.99 < share < 1 - 1e-9:
        return ">99%"
    return f"{share:.0%}"
