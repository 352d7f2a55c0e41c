"""Points a failure in generated code at the line of the spec that it came from.

A generated module gives the spec's lines in comments, such as `# leaks.task:12`. Those comments are
the only source map: they can't disagree with what a reviewer reads, and survive reformatting.
"""

import linecache
import re
from traceback import walk_tb

from claimc_runtime.core.blueprint import EvaluationError
from claimc_runtime.support.names import Names

_PLACE = re.compile(r"\s*# (.+):(\d+)\s*")


def explain(error: Exception, run: Names | None = None) -> EvaluationError:
    """Any failure of an evaluation, as an error that has its place and the evidence so far."""
    if isinstance(error, EvaluationError):
        explained = error
    elif isinstance(error, RecursionError):
        explained = EvaluationError("a value is nested too deeply")
    else:
        explained = EvaluationError(f"{type(error).__name__}: {error}")
    if explained.place is None:
        task = getattr(run, "_task", None)
        explained.place = _place(error) or (task and task.origin[:2])
    if run is not None:
        explained.values, explained.inputs = run._values, run._inputs
    return explained


def _place(error: Exception) -> tuple[str, int] | None:
    for frame, number in reversed(list(walk_tb(error.__traceback__))):
        if "__claimc__" in frame.f_globals:
            lines = linecache.getlines(frame.f_code.co_filename, frame.f_globals)
            for index in reversed(range(min(number, len(lines)))):
                if comment := _PLACE.fullmatch(lines[index]):
                    return comment[1].encode().decode("unicode_escape"), int(comment[2])
    return None
