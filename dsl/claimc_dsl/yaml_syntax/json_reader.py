"""JSON into the same tree. YAML readers get JSON's tabs, long keys and control characters wrong.

`json` checks the syntax and reads the strings. It gives no positions, so those are found here.
"""

import json
import re

from claimc_dsl.codes import Syntax, too_deep
from claimc_dsl.diagnostics import Diagnostic, DiagnosticError
from claimc_dsl.limits import MAX_DEPTH, MAX_SYNTAX_ERRORS
from claimc_dsl.source import locator
from claimc_dsl.spans import Span
from claimc_dsl.yaml_syntax.nodes import Mapping, Node, Scalar, Sequence, repeated_keys

_PIECE = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[][{}]|[^][{}\s,:]+')
_HELP = {
    "'": "JSON's texts are in double quotes",
    "\\": "in a JSON text, write a backslash as `\\\\`",
    "\n": "in a JSON text, write a line end as `\\n`",
    **dict.fromkeys("/#", "JSON has no comments; YAML does"),
    **dict.fromkeys("]}", "JSON allows no comma after the last item"),
}


def read_json(text: str, path: str) -> Node:
    locate = locator(text, path)
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        char = text[error.pos : error.pos + 1]
        problem = error.msg.removesuffix(" at").removesuffix(" starting").lower()
        span = locate(error.pos, error.pos + len(char.strip()))
        help = None if "delimiter" in problem else _HELP.get(char)
        raise DiagnosticError(_invalid(span, problem, help)) from None
    except RecursionError:
        raise DiagnosticError(too_deep(locate(0, 1), "flatten the data")) from None

    problems: list[Diagnostic] = []
    outer: list[tuple[Span, list[Node]]] = []  # Each open bracket, and the nodes before it.
    nodes: list[Node] = []
    for found in _PIECE.finditer(text):
        piece, span = found[0], locate(*found.span())
        if piece in ("[", "{"):
            outer.append((span, nodes))
            nodes = []
            if len(outer) >= MAX_DEPTH:
                raise DiagnosticError(too_deep(span, "flatten the data"))
        elif piece in ("]", "}"):
            inner, (opener, nodes) = nodes, outer.pop()
            if piece == "]":
                nodes.append(Sequence(tuple(inner), opener.to(span)))
            else:
                keys = [key for key in inner[::2] if isinstance(key, Scalar)]
                problems += repeated_keys(keys)
                nodes.append(Mapping(tuple(zip(keys, inner[1::2], strict=True)), opener.to(span)))
        elif piece in ("NaN", "Infinity", "-Infinity"):
            raise DiagnosticError(_invalid(span, f"it has no `{piece}`"))
        else:
            quoted = piece[0] == '"'
            nodes.append(Scalar(json.loads(piece) if quoted else piece, quoted, span, piece))
    if problems:
        raise DiagnosticError(*problems[:MAX_SYNTAX_ERRORS])
    return nodes[0]


def _invalid(span: Span, problem: str, help: str | None = None) -> Diagnostic:
    return Syntax.BAD_YAML.at(span, f"this is not valid JSON: {problem}", help=help)
