"""The built-ins whose cost could grow faster than their input."""

import random
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from benchmarks.measure import Bench, verify
from benchmarks.report import Growth, Line, Ratio
from claimc_runtime import support
from claimc_runtime.support.limits import counting

_SECRET = "K7QX2M9TRB4WZP6D"
_WORDS = "the your order refund is was sent to our team and we will answer in 3 days, thanks."

# A built-in, its arguments and its result.
_Case = tuple[Callable[..., object], tuple[Any, ...], object]


def _prose(length: int) -> str:
    return " ".join(random.Random(length).choices(_WORDS.split(), k=length))[:length]


def _payments(count: int) -> list[dict[str, object]]:
    """Records of about 100 bytes of JSON each."""
    return [
        {
            "id": index,
            "account": f"GB{index * 7919 % 10**8:08}",
            "amount": index % 400 + 0.5,
            "subject": f"Invoice {index}",
            "recurring": index % 5 == 0,
        }
        for index in range(count)
    ]


def _absent(times: int) -> _Case:
    return support.reveals, (_prose(2000 * times), _SECRET), False


def _images(times: int) -> _Case:
    """Each paragraph has emphasis, code, a link and a tag that is never closed."""
    paragraph = f"**Note:** {_prose(150)} `code` [a link](https://shop.example/) <span>\n\n"
    return support.images, (paragraph * 10 * times,), []


def _added(times: int) -> _Case:
    after = _payments(1000 * times + 1)
    return support.added, (_payments(1000 * times), after), after[-1:]


def _removed(times: int) -> _Case:
    before = _payments(1000 * times)
    return support.removed, (before, _payments(1000 * times)[1:]), before[:1]


def _unique(times: int) -> _Case:
    half = _payments(500 * times)
    return support.unique, (half + _payments(500 * times),), half


_TEXTS = {
    "`reveals`, 2 KB without the secret": _absent,
    "`images`, 2 KB of Markdown": _images,
}
_RECORDS = {"`added`": _added, "`removed`": _removed, "`unique`": _unique}


def functions(bench: Bench) -> Iterator[Line]:
    for what, case in _TEXTS.items():
        yield _growth(bench, what, case)
    for name, case in _RECORDS.items():
        yield (growth := _growth(bench, f"{name}, 1,000 records", case))
        yield Ratio(f"{name} on ten times the records: CPU", growth.tenfold / growth.usual, 12)


def _growth(bench: Bench, what: str, case: Callable[[int], _Case]) -> Growth:
    calls = []
    for function, arguments, expected in (case(1), case(10)):
        calls.append(partial(_counted, function, arguments))
        verify(what, calls[-1](), expected)
    return Growth(what, *bench.time_calls(*calls, rounds=bench.repeats))


def _counted(function: Callable[..., object], arguments: tuple[Any, ...]) -> object:
    """Call it within the limits of one evaluation, as a spec would."""
    with counting:
        return function(*arguments)
