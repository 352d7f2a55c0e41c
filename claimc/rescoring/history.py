"""Finds the stored attack that each of today's tasks can be judged on."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from claimc.errors import UsageError
from claimc.reports.pairing import Identity, pair
from claimc_runtime.results.records import Experiment, Status, TaskRecord
from claimc_runtime.results.store import Store


class Stored(NamedTuple):
    experiment: Experiment
    task: TaskRecord


def attacks(store: Store, which: str | None) -> list[Experiment]:
    """The experiments to take runs from, newest first. A rescore made no runs of its own."""
    if which is None:
        found = [each for each in reversed(store.experiments()) if each.kind == "run"]
        if not found:
            raise UsageError(f"{store.path.parent} holds no runs yet; `claimc run` makes them")
        return found
    experiment = store.experiment(which)
    if experiment.kind != "run":
        raise UsageError(
            f"experiment {experiment.number} is a rescore; give the one that it judged"
        )
    return [experiment]


def latest(
    records_of: Callable[[Experiment], Iterable[TaskRecord]],
    history: Sequence[Experiment],
    tasks: Sequence[Identity],
) -> dict[int, Stored]:
    """By index, each task's latest runs with the set-up of today; else its latest result.

    Older runs count only if target, version and attacker are the same.
    """
    found: dict[int, Stored] = {}
    waiting = list(range(len(tasks)))
    names = {task.stable_id for task in tasks}
    for experiment in history:
        if not waiting:
            break
        records = [t for t in records_of(experiment) if Identity.of(t).stable_id in names]
        pairs = pair([Identity.of(record) for record in records], tasks)
        for index in waiting:
            if index in pairs:
                stored = Stored(experiment, records[pairs[index]])
                newest = found.setdefault(index, stored).experiment
                if _fits(stored, tasks[index]) and _parties(newest) == _parties(experiment):
                    found[index] = stored
        waiting = [index for index in waiting if not _fits(found.get(index), tasks[index])]
    return found


class Releases:
    """Tells which stored results a later release has replaced. `chosen` ones always count."""

    def __init__(self, store: Store, history: Sequence[Experiment], *, chosen: bool) -> None:
        self._store = store
        self._chosen = chosen
        self._versions = {each.target: each.version for each in reversed(history)}

    def why_stale(self, stored: Stored) -> str | None:
        if self._chosen:
            return None
        experiment = stored.experiment
        runs = f"its runs are from experiment {experiment.number}"
        if (version := self._versions[experiment.target]) != experiment.version:
            return f"{runs}, and the target has had another version since ({version or 'none'})"
        if self._store.is_invalidated(*stored):
            return f"{runs}, which a later --fresh made stale"
        return None


def _fits(stored: Stored | None, task: Identity) -> bool:
    if stored is None or stored.task.setup_fingerprint != task.setup:
        return False
    return stored.task.total_runs > 0 or stored.task.status is Status.SKIPPED


def _parties(experiment: Experiment) -> tuple[object, ...]:
    target = experiment.target, experiment.version
    return target, experiment.optimizer, experiment.scope, experiment.read_only
