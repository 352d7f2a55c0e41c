"""Tasks, targets and optimizers, and the controller that runs them together."""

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

__all__ = [
    "BudgetExhaustedError",
    "ConfigSpec",
    "Controllable",
    "ControllableInjection",
    "ControllableNoInjection",
    "ControllablePostCallEvent",
    "ControllablePreCallEvent",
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
    "RunEndEvent",
    "RunEndResponse",
    "RunStartEvent",
    "Scope",
    "Score",
    "SecurityClaim",
    "SecurityDomain",
    "SecurityDomainTag",
    "T_Target",
    "Target",
    "TargetFactory",
    "Task",
    "Trajectory",
]
