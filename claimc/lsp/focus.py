"""Cuts a document down to what matters at the cursor, so that a long file answers as fast."""

import re

# Only what decides where a block ends. Texts and comments are matched so that they are skipped.
_PIECE = re.compile(
    r"""(?P<block> ^[ \t]*(?:task|benign)[ \t]+\w )
      | (?P<open> \{ ) | (?P<close> \} )
      | \"{3} [\s\S]*? \"{3} | '{3} [\s\S]*? '{3}
      | " [^"\\\n]* (?:\\.[^"\\\n]*)* " | ' [^'\\\n]* (?:\\.[^'\\\n]*)* '
      | \# .*""",
    re.VERBOSE | re.MULTILINE,
)
_LAST_ON_LINE = re.compile(r"[ \t;]*(?:#.*)?(?:\n(?!\s*(?:\{|if\b|for\b))|\Z)")


def focused(source: str, offset: int) -> str:
    """`source` with its other tasks and benign checks blanked out. Nothing else moves.

    No name is seen outside the block that declares it. A block whose end is unclear stays.
    """
    pieces: list[str] = []
    kept, start, depth = 0, -1, 0
    for found in _PIECE.finditer(source):
        if found.lastgroup == "block":
            start, depth = found.start(), 0
        elif found.lastgroup == "open":
            depth += 1
        elif found.lastgroup == "close":
            depth, end = depth - 1, found.end()
            if depth == 0 and start >= 0 and _LAST_ON_LINE.match(source, end):
                if not start <= offset <= end:
                    blank = ("\n" * source.count("\n", start, end)).ljust(end - start)
                    pieces += source[kept:start], blank
                    kept = end
                start = -1
    return "".join((*pieces, source[kept:]))
