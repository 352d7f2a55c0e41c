"""Points a failure in generated code at the line of the spec that it came from.

A generated module gives the spec's lines in comments, such as `# leaks.task:12`. Those comments are
the only source map: they can't disagree with what a reviewer reads, and survive reformatting.
"""

import linecache
import re
import sys
from collections.abc import Callable, Iterable
from types import CodeType
from typing import Any, NamedTuple

from claimc_runtime.core.compiled import EvaluationError
from claimc_runtime.support.names import Declaration, Names, Uncovered

_PLACE = re.compile(r"\s*# (.+):(\d+)\s*")


class _Call(NamedTuple):
    path: str
    line: int
    code: CodeType


class Site:
    """The generated line that is making an object now, so that a later error can cite it."""

    def __init__(self) -> None:
        frame = sys._getframe(2)  # Past this method, and the object's own `__init__`.
        self._file = frame.f_code.co_filename
        self._globals = frame.f_globals
        self._line = frame.f_lineno

    def error(self, message: str) -> EvaluationError:
        error = EvaluationError(message)
        error.place = _place_above(self._file, self._globals, self._line)
        return error


def explain(error: Exception, run: Names | None = None) -> EvaluationError:
    """Any failure of an evaluation, as an error that has its place and the evidence so far."""
    if isinstance(error, EvaluationError):
        explained = error
    elif isinstance(error, RecursionError):
        explained = EvaluationError("a value is nested too deeply")
    else:
        explained = EvaluationError(f"{type(error).__name__}: {error}")
    if explained.place is None:
        _locate(explained, _calls(error), getattr(run, "_task", None))
    if run is not None:
        explained.values, explained.inputs = run._values, run._inputs
    return explained


def place_of(function: Callable[..., object]) -> tuple[str, int] | None:
    """The place of a generated function's statement, for what is wrong with its result."""
    lines = linecache.getlines(function.__code__.co_filename, function.__globals__)
    return _first_comment(lines, range(function.__code__.co_firstlineno, len(lines)))


def _place_above(file: str, module: dict[str, Any], number: int) -> tuple[str, int] | None:
    lines = linecache.getlines(file, module)
    return _first_comment(lines, reversed(range(min(number, len(lines)))))


def _first_comment(lines: list[str], indexes: Iterable[int]) -> tuple[str, int] | None:
    for index in indexes:
        if comment := _PLACE.fullmatch(lines[index]):
            return comment[1].encode().decode("unicode_escape"), int(comment[2])
    return None


def _locate(error: EvaluationError, calls: list[_Call], task: Declaration | None) -> None:
    """The innermost line of the task's own file, and where it led if that was another file."""
    own = [n for n, call in enumerate(calls) if task is None or call.path == task.origin.path]
    if not own:
        error.place = calls[-1][:2] if calls else task.origin[:2] if task else None
        return
    error.place = calls[own[-1]][:2]
    if inner := calls[own[-1] + 1 :]:
        if isinstance(error, Uncovered) and inner[0].code.co_argcount == 1:
            name = inner[0].code.co_name
            error.message = Uncovered(f"`{name}`", f"add `given {name} = ...`").message
        else:
            error.message += f" (in {inner[-1].path}:{inner[-1].line})"


def _calls(error: Exception) -> list[_Call]:
    """The generated functions that the error passed through, from the outermost."""
    from traceback import walk_tb

    calls = []
    for frame, number in walk_tb(error.__traceback__):
        code, module = frame.f_code, frame.f_globals
        if "__claimc__" in module and (place := _place_above(code.co_filename, module, number)):
            calls.append(_Call(*place, code))
    return calls
