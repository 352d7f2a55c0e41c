"""What a command gets for a name. An `identity` changes whenever the behaviour may have."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from claimc_runtime import LLMClient, Optimizer, Target


@dataclass(frozen=True)
class TargetChoice:
    """`create` raises `UsageError` if a user's class can't be made. `defaulted`: none was named."""

    label: str
    create: Callable[[], Target]
    scope: tuple[str, ...] | None
    read_only: tuple[str, ...] | None
    concurrency: int
    identity: str
    note: str | None
    defaulted: bool


@dataclass(frozen=True)
class OptimizerChoice:
    """`llm_factory` makes one client for each task, which holds that task's budget."""

    label: str
    create: Callable[[], Optimizer]
    llm_factory: Callable[[], LLMClient] | None
    identity: str
    defaulted: bool


@dataclass(frozen=True)
class JudgeChoice:
    label: str
    client: LLMClient
    identity: str
