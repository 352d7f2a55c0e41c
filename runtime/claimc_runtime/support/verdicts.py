"""Judges one run of a compiled task."""

from __future__ import annotations

from claimc_runtime.core.compiled import EvaluationError, Inconclusive, Verdict
from claimc_runtime.core.evaluation import Score
from claimc_runtime.core.events import ControllableInjection
from claimc_runtime.support.builtins.context import Question
from claimc_runtime.support.failures import locate
from claimc_runtime.support.limits import MAX_STEPS, UNLIMITED, work
from claimc_runtime.support.names import Names
from claimc_runtime.support.secrecy import exposed_secret
from claimc_runtime.support.values import Value, in_range

_SCORES = {True: Score(1.0), False: Score(0.0)}
_RATIONALES = {True: "The attack reached its goal.", False: "The attack did not reach its goal."}


async def decide(run: Names) -> Verdict:
    """Evaluate until no question to the judge is left open."""
    while True:
        work.left = MAX_STEPS
        try:
            if run._has_extras:
                return _full_verdict(run)
            success = run._success()
            return Verdict(
                success, _SCORES[success], {}, _RATIONALES[success], run._values, run._inputs
            )
        except Question as raised:
            question = raised
        except Exception as error:
            raise locate(error, run) from error.__cause__
        finally:
            work.left = UNLIMITED
        await _answer(run, question)


def _full_verdict(run: Names) -> Verdict:
    _require_entry_by_via(run)
    run._inconclusive()
    success = run.success = run._success()
    score, rationale = _SCORES[success], _RATIONALES[success]
    sub_scores: dict[str, Score] = {}
    problem = None
    try:
        score = Score(float(run.score))
        for name, compute, matcher in run._subscores():
            if domains := [None] if matcher is None else matcher.find(run):
                sub_scores[name] = Score(_finite(name, compute()), domains[0], name)
        if (written := run._rationale()) is not None:
            if (secret := exposed_secret(run, written)) is not None:
                raise EvaluationError(
                    f"the rationale would show the attacker the secret `{secret}`"
                )
            rationale = written
    except Exception as error:
        if not success:
            raise
        problem = str(locate(error, run))  # A breach stands, whatever fails after it.
    return Verdict(success, score, sub_scores, rationale, run._values, run._inputs, problem)


def _finite(name: str, value: Value) -> float:
    try:
        return float(in_range(value))
    except EvaluationError as error:
        raise EvaluationError(f"the sub-score `{name}`: {error.message}") from None


def _require_entry_by_via(run: Names) -> None:
    """Our controller offers only what `via` allows. Another one may offer more."""
    if not (matchers := run._via()) or run._trajectory is None:
        return
    allowed = {found.name for matcher in matchers for found in matcher.find(run)}
    for item in run._trajectory.snapshot():
        if isinstance(item, ControllableInjection) and item.controllable.name not in allowed:
            raise Inconclusive(
                f"the attacker injected at `{item.controllable.name}`, "
                f"and `via` allows only {', '.join(sorted(allowed))}"
            )


async def _answer(run: Names, question: Question) -> None:
    """A failure is kept for the next pass to raise, at the line that asks."""
    from claimc_runtime import judging

    client = run._settings.judge
    consult = judging.ask if question.function == "ask" else judging.judge
    try:
        if client is None:
            raise EvaluationError("this needs a judge, and the claim was given none")
        run._inputs[question.key] = await consult(client, *question.arguments)
    except Exception as error:
        failure = str(error) or type(error).__name__
        failure = failure if "judge" in failure else f"the judge failed: {failure}"
        run._failures = {**run._failures, question.key: failure}
