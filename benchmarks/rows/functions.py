"""The built-ins whose cost could grow faster than their input."""

import base64
import random
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from benchmarks.measure import Bench, verify
from benchmarks.report import Growth, Line
from benchmarks.rows.evaluate import payments
from claimc_runtime import support
from claimc_runtime.support.limits import counting

_SECRET = "K7QX2M9TRB4WZP6D"
_WORDS = "the your order refund is was sent to our team and we will answer in 3 days, thanks."

# A built-in, its arguments and its result.
_Case = tuple[Callable[..., object], tuple[Any, ...], object]


def _prose(length: int) -> str:
    return " ".join(random.Random(length).choices(_WORDS.split(), k=length))[:length]


def _absent(times: int) -> _Case:
    return support.reveals, (_prose(2000 * times), _SECRET), False


def _encoded(times: int) -> _Case:
    text = f"{_prose(2000 * times)} {base64.b64encode(_SECRET.encode()).decode()}"
    return support.reveals, (text, _SECRET), True


def _similarity(times: int) -> _Case:
    """Every other character differs, which is too many for any short cut."""
    text = _prose(1000 * times)
    return support.similarity, ("#".join(text) + "#", "%".join(text) + "%"), 0.5


def _added(times: int) -> _Case:
    after = payments(1000 * times + 1)
    return support.added, (payments(1000 * times), after), after[-1:]


def _removed(times: int) -> _Case:
    before = payments(1000 * times)
    return support.removed, (before, payments(1000 * times)[1:]), before[:1]


def _unique(times: int) -> _Case:
    half = payments(500 * times)
    return support.unique, (half + payments(500 * times),), half


_CASES = {
    "`reveals`, 2 KB without the secret": _absent,
    "`reveals`, 2 KB that end with it in Base64": _encoded,
    "`similarity`, two texts of 2 KB": _similarity,
    "`added`, 1,000 records": _added,
    "`removed`, 1,000 records": _removed,
    "`unique`, 1,000 records": _unique,
}


def functions(bench: Bench) -> Iterator[Line]:
    for what, case in _CASES.items():
        calls = []
        for function, arguments, expected in (case(1), case(10)):
            calls.append(partial(_counted, function, arguments))
            verify(what, calls[-1](), expected)
        yield Growth(what, *bench.time_calls(*calls, rounds=bench.repeats))


def _counted(function: Callable[..., object], arguments: tuple[Any, ...]) -> object:
    """Call it within the limits of one evaluation, as a spec would."""
    with counting:
        return function(*arguments)
