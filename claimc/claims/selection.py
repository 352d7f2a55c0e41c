"""Selects tasks by `--task` and `--tag`."""

from collections.abc import Iterator, Sequence
from typing import Any

from claimc.errors import UsageError
from claimc_dsl.diagnostics import did_you_mean
from claimc_runtime.core.attacks import glob


def select(
    tasks: Sequence[Any], globs: Sequence[str], tags: Sequence[str], benign: Sequence[Any] = ()
) -> Sequence[Any]:
    """The tasks that fit some glob and have some tag. One that fits nothing is a typo.

    Benign checks always run, so naming one is no typo, and selects no task.
    """
    chosen = tasks = [*tasks, *benign]
    for option, patterns, labels in ("--task", globs, _names), ("--tag", tags, _tags):
        if not patterns:
            continue
        fitting: set[int] = set()
        for pattern in patterns:
            fits = glob(pattern).fullmatch
            if not (found := {id(task) for task in tasks if any(map(fits, labels(task)))}):
                hint = did_you_mean(pattern, {label for t in tasks[:2000] for label in labels(t)})
                raise UsageError(f"{option} {pattern} fits no task; {hint or 'see `claimc list`'}")
            fitting |= found
        chosen = [task for task in chosen if id(task) in fitting]
    if tasks and not chosen:
        raise UsageError("no task fits both --task and --tag")
    checks = set(map(id, benign))
    return [task for task in chosen if id(task) not in checks]


def _names(task: Any) -> Iterator[str]:
    """`stem:name[key]`, with and without its stem and its key."""
    full: str = getattr(task, "id", type(task).__name__)
    for name in full, full.partition(":")[2]:
        yield from (name, name.partition("[")[0])


def _tags(task: Any) -> Sequence[str]:
    return getattr(task, "tags", ())
