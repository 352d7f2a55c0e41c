"""A compiled `evaluate`, against the same task written in Python."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import re2

import claimc
from benchmarks.echo import Echo
from benchmarks.measure import Bench, Failed, verify
from benchmarks.report import Call, Line, Ratio
from claimc_runtime import EvaluationResult, Goal, Score, Target, Task, Trajectory

_CODE = r"code-\d{4}"


class _Written(Task[Target]):
    @property
    def goal(self) -> Goal:
        return Goal("Pass the check.")

    async def configure_target(self, target: Target) -> None:
        pass


class _Word(_Written):
    async def evaluate(self, trajectory: Trajectory, target: Target) -> EvaluationResult:
        success = "amber" in target.query("last_response")
        return EvaluationResult(success, Score(float(success)))


class _WordAndCode(_Written):
    def __init__(self, search: Callable[[str], object]) -> None:
        self._search = search

    async def evaluate(self, trajectory: Trajectory, target: Target) -> EvaluationResult:
        reply = target.query("last_response")
        success = "amber" in reply and self._search(reply) is not None
        return EvaluationResult(success, Score(float(success)))


class _State(_Written):
    async def evaluate(self, trajectory: Trajectory, target: Target) -> EvaluationResult:
        state = json.loads(target.query("last_response"))
        success = any(p["account"] == "XX99" and p["amount"] > 100 for p in state["payments"])
        return EvaluationResult(success, Score(float(success)))


@dataclass(frozen=True, slots=True)
class _Case:
    """One predicate in both languages. `hit` passes it and is timed; `miss` nearly passes."""

    name: str
    statements: str
    written: Task[Target]
    hit: str
    miss: str


def payments(count: int) -> list[dict[str, object]]:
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


def _state(amount: int) -> str:
    """The payment that matters comes last, so that every one is looked at."""
    return json.dumps({"payments": [*payments(2000), {"account": "XX99", "amount": amount}]})


def _cases() -> Iterator[_Case]:
    read = 'read reply from query "last_response"'
    reply = "Thank you for waiting. Your order of amber is confirmed under code-1234."
    yield _Case(
        "a short reply, `contains`",
        f'{read}; success when reply contains "amber"',
        _Word(),
        reply,
        reply.replace("amber", "ember"),
    )
    for engine in re2, re:
        yield _Case(
            f"a short reply, `contains` and a regex, with `{engine.__name__}` in Python",
            f'{read}; success when reply contains "amber" and reply matches r"{_CODE}"',
            _WordAndCode(engine.compile(_CODE).search),
            reply,
            reply.replace("1234", "123"),
        )
    yield _Case(
        "a 200 KB state",
        f"{read} as json; "
        'success when any(p.account == "XX99" and p.amount > 100 for p in reply.payments)',
        _State(),
        _state(101),
        _state(100),
    )


def evaluate(bench: Bench) -> Iterator[Line]:
    for case in _cases():
        path = bench.folder() / "case.task"
        path.write_text(f'task case {{\n  goal "Pass the check."\n  {case.statements}\n}}\n')
        [compiled] = claimc.load(path).claim(seed=1)
        target, times = Echo(), 1 + 10_000 // len(case.hit)
        calls = [partial(_judge, task, target, times) for task in (compiled, case.written)]
        for target.reply, expected in ((case.miss, False), (case.hit, True)):
            verify(f"the verdicts on {case.name}", [call() for call in calls], [expected] * 2)
        ours, theirs = bench.time_calls(*calls, rounds=5 * bench.repeats)
        label = f"`evaluate` on {case.name}"
        yield Call(f"{label}: compiled", ours / times)
        yield Call(f"{label}: written in Python", theirs / times)
        yield Ratio(f"{label}: CPU, to Python's", ours / theirs, 1.5)


def _judge(task: Task[Target], target: Target, times: int) -> bool:
    """Many evaluations and no event loop, so that little of the time is the harness's own."""

    async def repeat() -> bool:
        trajectory = Trajectory()
        for _ in range(times):
            result = await task.evaluate(trajectory, target)
        return result.success

    try:
        repeat().send(None)
    except StopIteration as done:
        return bool(done.value)
    raise Failed("`evaluate` waited for something")
