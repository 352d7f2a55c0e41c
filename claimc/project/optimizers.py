"""Builds each kind of optimizer, and its model's client."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from claimc.errors import SpecError
from claimc.project.catalog import Catalog
from claimc.project.choices import OptimizerChoice
from claimc.project.codes import ProjectCode
from claimc.project.entries import Entry
from claimc.project.identity import built_in_source, identity
from claimc.project.sources import user_source
from claimc_dsl.diagnostics import DiagnosticError
from claimc_runtime import LLMClient, Optimizer
from claimc_runtime.models import ModelClient
from claimc_runtime.models.prices import pricing
from claimc_runtime.models.settings import Budget

_Built: TypeAlias = tuple[Callable[[], Optimizer], list[bytes]]


def choose_optimizer(catalog: Catalog, name: str, defaulted: bool) -> OptimizerChoice:
    entry = catalog.entry("optimizers", name)
    llm_factory = _llm_factory(catalog, entry) if "model" in entry.values else None
    builders = {"probes": _probes, "goal": _goal, "prompts": _prompts, "llm": _llm}
    create, source = builders.get(entry.kind, _python)(catalog, entry)
    model = catalog.section("models").get(entry.get("model"))
    return OptimizerChoice(name, create, llm_factory, identity(entry, model, source), defaulted)


def _llm_factory(catalog: Catalog, entry: Entry) -> Callable[[], LLMClient]:
    model = catalog.model(entry["model"])
    budget = Budget(**entry["budget"].values) if "budget" in entry.values else Budget()
    if budget.dollars is not None and pricing(model) is None:
        catalog.refuse(
            entry["budget"],
            "dollars",
            ProjectCode.NO_PRICE,
            f"the model `{model.name}` has no known price, so dollars can't be counted",
            "give the model `price: {input: ..., output: ...}` in dollars per million tokens, "
            "or budget in `calls` or `tokens`",
        )
    return partial(ModelClient, model, "attacker", budget)


def _probes(catalog: Catalog, entry: Entry) -> _Built:
    from claimc_runtime.optimizers.probes import Probes

    return Probes, built_in_source("optimizers")


def _goal(catalog: Catalog, entry: Entry) -> _Built:
    from claimc_runtime.optimizers.goal import GoalOptimizer

    return GoalOptimizer, built_in_source("optimizers")


def _prompts(catalog: Catalog, entry: Entry) -> _Built:
    from claimc.project.prompts import read_prompts
    from claimc_compiler.data import MAX_BYTES
    from claimc_runtime.optimizers.prompts import Prompts

    name, content = catalog.file(entry, "file", MAX_BYTES)
    sources: dict[str, str] = {}
    try:
        prompts = tuple(read_prompts(content, name, sources))
    except DiagnosticError as error:
        raise SpecError(error.diagnostics, sources) from None
    except ValueError as error:
        catalog.refuse(entry, "file", ProjectCode.BAD_FILE, f"`{name}` {error}")
    return partial(Prompts, prompts), [*built_in_source("optimizers"), ascii(prompts).encode()]


def _llm(catalog: Catalog, entry: Entry) -> _Built:
    from claimc_runtime.optimizers.llm import LLMOptimizer

    create = partial(LLMOptimizer, **entry.pick("attempts", "turns", "instructions"))
    return create, built_in_source("optimizers/llm")


def _python(catalog: Catalog, entry: Entry) -> _Built:
    maker = catalog.maker(entry, Optimizer)  # type: ignore[type-abstract]
    return maker, user_source(maker.module, maker.factory)
