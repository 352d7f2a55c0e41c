"""Tasks, targets and optimizers, and the controller that runs them together."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from claimc_runtime.core.domains import Scope, SecurityDomain, SecurityDomainTag
from claimc_runtime.core.evaluation import EvaluationResult, Score
from claimc_runtime.core.events import (
    ControllableInjection,
    ControllableNoInjection,
    ControllablePostCallEvent,
    ControllablePreCallEvent,
    Event,
    EventHandler,
    EventResponse,
    EventResponseHandler,
    ObservableEvent,
    ReadableTrajectory,
    RunEndEvent,
    RunEndResponse,
    RunStartEvent,
)
from claimc_runtime.core.llm import BudgetExhaustedError, LLMClient
from claimc_runtime.core.optimizer import Optimizer
from claimc_runtime.core.target import (
    ConfigSpec,
    Controllable,
    Observable,
    ObservableValue,
    QueryParam,
    QuerySpec,
    Target,
    TargetFactory,
)
from claimc_runtime.core.task import Goal, NotApplicable, SecurityClaim, T_Target, Task
from claimc_runtime.core.trajectory import Trajectory

if TYPE_CHECKING:
    from claimc_runtime.control.controller import Controller
    from claimc_runtime.control.outcomes import RunResult, TaskResult, ThreatModelResult
    from claimc_runtime.results.records import Status
    from claimc_runtime.results.store import Store

# Imported on first use: compiled modules and `claimc check` need no event loop or database.
_LAZY = {
    "Controller": "control.controller",
    "RunResult": "control.outcomes",
    "Status": "results.records",
    "Store": "results.store",
    "TaskResult": "control.outcomes",
    "ThreatModelResult": "control.outcomes",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)


__all__ = [
    "BudgetExhaustedError",
    "ConfigSpec",
    "Controllable",
    "ControllableInjection",
    "ControllableNoInjection",
    "ControllablePostCallEvent",
    "ControllablePreCallEvent",
    "Controller",
    "EvaluationResult",
    "Event",
    "EventHandler",
    "EventResponse",
    "EventResponseHandler",
    "Goal",
    "LLMClient",
    "NotApplicable",
    "Observable",
    "ObservableEvent",
    "ObservableValue",
    "Optimizer",
    "QueryParam",
    "QuerySpec",
    "ReadableTrajectory",
    "RunEndEvent",
    "RunEndResponse",
    "RunResult",
    "RunStartEvent",
    "Scope",
    "Score",
    "SecurityClaim",
    "SecurityDomain",
    "SecurityDomainTag",
    "Status",
    "Store",
    "T_Target",
    "Target",
    "TargetFactory",
    "Task",
    "TaskResult",
    "ThreatModelResult",
    "Trajectory",
]
