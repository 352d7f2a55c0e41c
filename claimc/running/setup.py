"""What a claim is run against. It holds names and no keys, so it can be sent to a worker."""

from __future__ import annotations

import json
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from claimc.errors import UsageError
from claimc.project import Project
from claimc.running.targets import choose_scopes, look_at, try_optimizer
from claimc_runtime import LLMClient, Scope
from claimc_runtime.control.rules import Limits, Rules
from claimc_runtime.core.domains import scope_includes, scope_names
from claimc_runtime.core.surface import surface_of


@dataclass(frozen=True)
class ResolvedSetup:
    """What a setup comes to, on a machine that can make its target and its optimizer."""

    target: str
    optimizer: str
    judge: str | None
    scope: Scope
    read_only: Scope
    concurrency: int
    fingerprint: str  # Of all that is the same for every task.
    judge_fingerprint: str
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Setup:
    """The project and the flags. None leaves a choice to the project file."""

    project: Project
    target: str | None
    optimizer: str | None
    judge: str | None
    scope: tuple[str, ...] | None
    read_only: tuple[str, ...] | None
    concurrency: int | None
    limits: Limits

    async def examine(self, judged_task: str | None) -> ResolvedSetup:
        """Refuse all that would fail every task. `judged_task` names one that needs a judge."""
        judge = self.project.judge(self.judge) if judged_task or self.judge else None
        if judged_task and judge is None:
            raise UsageError(
                f"the task `{judged_task}` needs a judge: give --judge, or `defaults.judge` in "
                "claimc.yaml, the name of a model in that file"
            )
        target = self.project.target(self.target)
        optimizer = self.project.optimizer(self.optimizer)
        surface = await look_at(target, surface_of)
        scope, read_only = choose_scopes(target, surface, self.scope, self.read_only)
        await try_optimizer(optimizer)

        notes = []
        defaults = [f"the target is `{target.label}`"] if target.defaulted else []
        defaults += [f"the optimizer is `{optimizer.label}`"] if optimizer.defaulted else []
        if defaults:
            notes.append(f"by default, {' and '.join(defaults)}")
        if target.note:
            notes.append(target.note)
        if not any(scope_includes(scope, p.security_domain) for p in surface.controllables):
            notes.append("the scope holds none of the controllables that the target lists")
        setting = target.identity, optimizer.identity, scope_names(scope), scope_names(read_only)
        return ResolvedSetup(
            target=target.label,
            optimizer=optimizer.label,
            judge=judge.label if judge else None,
            scope=scope,
            read_only=read_only,
            concurrency=self.concurrency or target.concurrency,
            fingerprint=sha256(json.dumps([setting, self.limits.as_json()]).encode()).hexdigest(),
            judge_fingerprint=judge.identity if judge else "",
            notes=tuple(notes),
        )

    def rules(self, resolved: ResolvedSetup) -> Rules:
        optimizer = self.project.optimizer(self.optimizer)
        return Rules(
            self.project.target(self.target).create,
            optimizer.create,
            optimizer.llm_factory,
            resolved.scope,
            resolved.read_only,
            self.limits,
            recording=True,
            keep_runs=False,
        )


class DeferredJudge:
    """The project's judge, made at its first call: only where a task asks is its key read."""

    def __init__(self, project: Project, name: str | None) -> None:
        self._project = project
        self._name = name
        self._client: LLMClient | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return DeferredJudge, (self._project, self._name)

    async def complete(self, messages: list[dict[str, Any]], **options: Any) -> Any:
        if self._client is None:
            judge = self._project.judge(self._name)
            assert judge is not None, "`Setup.examine` refuses a missing judge"
            self._client = judge.client
        return await self._client.complete(messages, **options)
