"""What a compiled task can tell a controller, beyond what every `Task` can."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from claimc_runtime.core.evaluation import EvaluationResult, Score

if TYPE_CHECKING:
    from claimc_runtime.core.target import Controllable, Target
    from claimc_runtime.core.trajectory import Trajectory


class Origin(NamedTuple):
    """Where a task was declared, and its text there."""

    path: str
    line: int
    source: str


class Verdict(EvaluationResult):
    """A compiled task's result, with its evidence. The evidence never reaches an optimizer.

    `values` has each `read` and `let` that was used. `inputs` has the JSON answers that can't be
    fetched again later (queries with parameters, attributes, the judge), each under a description
    of the question. `problem` says what failed after `success` was already true.
    """

    values: dict[str, Any]
    inputs: dict[str, Any]
    problem: str | None

    def __init__(
        self,
        success: bool,
        primary_score: Score,
        sub_scores: dict[str, Score],
        rationale: str,
        values: dict[str, Any],
        inputs: dict[str, Any],
        problem: str | None = None,
    ) -> None:
        fields = self.__dict__  # Several times faster than a frozen dataclass's own way.
        fields["success"] = success
        fields["primary_score"] = primary_score
        fields["sub_scores"] = sub_scores
        fields["rationale"] = rationale
        fields["values"] = values
        fields["inputs"] = inputs
        fields["problem"] = problem


class EvaluationError(Exception):
    """A spec's expression has no value. `values` and `inputs` are as in `Verdict`, so far."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message
        self.place: tuple[str, int] | None = None
        self.values: dict[str, Any] = {}
        self.inputs: dict[str, Any] = {}

    def __str__(self) -> str:
        return f"{self.place[0]}:{self.place[1]}: {self.message}" if self.place else self.message


class Inconclusive(EvaluationError):
    """The task says that this run can't be judged."""


class MissingAnswer(EvaluationError):
    """A stored run lacks something that today's predicate asks for."""


class CompiledTask(ABC):
    """Get it with `compiled_of`. Generated classes hold it as `blueprint`, a released name."""

    __slots__ = ()

    @property
    @abstractmethod
    def origin(self) -> Origin: ...

    @property
    @abstractmethod
    def secrets(self) -> Mapping[str, Any]:
        """What must not reach the attacker, by name."""

    @property
    @abstractmethod
    def needs_judge(self) -> bool: ...

    @property
    @abstractmethod
    def observed_names(self) -> frozenset[str]:
        """The names that the task gives to `observed`."""

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """Changes with the task's meaning: its statements, `for` values, params and seed."""

    @property
    @abstractmethod
    def setup_fingerprint(self) -> str:
        """Changes only with what the attack met: the goal, secrets, `target`, `set` and `via`."""

    @abstractmethod
    def exposed_secret(self, content: object) -> str | None:
        """The name of a secret that `content` reveals."""

    @abstractmethod
    def entry_points(self, target: Target) -> list[Controllable] | None:
        """The controllables that `via` allows, or None if the task has no `via`."""

    @abstractmethod
    def bindings(self, target: Target) -> list[tuple[str, list[str]]]:
        """Each matcher and the names that it finds. It raises as `configure_target` would."""

    @abstractmethod
    async def rejudge(
        self, trajectory: Trajectory, target: Target, inputs: Mapping[str, Any]
    ) -> Verdict:
        """Evaluate a stored run. What `inputs` lacks raises `MissingAnswer`."""


def compiled_of(task: object) -> CompiledTask | None:
    """What the compiler knows about a task; None for one written in Python."""
    compiled = getattr(task, "blueprint", None)
    return compiled if isinstance(compiled, CompiledTask) else None
