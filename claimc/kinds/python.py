"""`kind: python`: a target or an optimizer that the user wrote."""

from collections.abc import Iterator
from pathlib import Path

from claimc.kinds import BuiltOptimizer, BuiltTarget, Catalog, Data, Entry, Key, Kind, MapOf, Text
from claimc.project.codes import ProjectCode
from claimc.project.importing import BadClass, Maker, T
from claimc.project.keys import BUDGET, MODEL_NAME
from claimc.project.registry import Resolve
from claimc.project.sources import user_source
from claimc_dsl.diagnostics import Diagnostic
from claimc_runtime import Optimizer, Target

_KEYS = {
    "class": Key(
        Text(), "A class or a factory, as `module:Name`.", required=True, aliases=("factory",)
    ),
    "args": Key(MapOf(Data()), "Its keyword arguments.", variables=True, aliases=("kwargs",)),
}


def _class(name: str, folder: Path) -> dict[str, str] | None:
    """A dotted name is taken too, so that it gets the advice to write `module:Name`."""
    return {"class": name} if ":" in name or "." in name else None


def _maker(entry: Entry, catalog: Catalog, base: type[T]) -> Maker[T]:
    args = catalog.expand(entry.get("args", {}))
    try:
        return Maker(entry["class"], base, args, (catalog.cwd, catalog.folder))
    except BadClass as error:
        catalog.refuse(entry, "class", ProjectCode.BAD_CLASS, error.problem, error.help)


def _target(entry: Entry, catalog: Catalog) -> BuiltTarget:
    maker = _maker(entry, catalog, Target)  # type: ignore[type-abstract]
    scope = getattr(maker.factory, "default_scope", None)
    return BuiltTarget(maker, scope, maker.concurrency, user_source(maker.module, maker.factory))


def _optimizer(entry: Entry, catalog: Catalog) -> BuiltOptimizer:
    maker = _maker(entry, catalog, Optimizer)  # type: ignore[type-abstract]
    return BuiltOptimizer(maker, user_source(maker.module, maker.factory))


def _check_budget(entry: Entry, resolve: Resolve) -> Iterator[Diagnostic]:
    if "budget" in entry.spans and "model" not in entry.spans:
        yield ProjectCode.CONFLICT.at(
            entry.spans["budget"],
            "this optimizer has a `budget`, but no `model` to spend it on",
            help="add `model`; a model that the class calls by itself can't be limited",
        )


TARGET = Kind("A `Target` of your own.", _target, _KEYS, reference=_class)
OPTIMIZER = Kind(
    "An `Optimizer` of your own.",
    _optimizer,
    {**_KEYS, "model": Key(MODEL_NAME, "The optimizer's `llm`."), "budget": BUDGET},
    check=_check_budget,
    reference=_class,
)
