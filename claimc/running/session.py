"""One `claimc run`: refuse what can be refused, reuse what is stored, run the rest."""

from __future__ import annotations

import gc
import secrets
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from claimc.claims.loading import Loaded, load_claim
from claimc.errors import UsageError
from claimc.output import terminal
from claimc.running.display import RunSummary, print_heading, print_results
from claimc.running.loop import run_loop
from claimc.running.progress import progress
from claimc.running.setup import DeferredJudge, ResolvedSetup, Setup
from claimc_runtime import Task
from claimc_runtime.control.lanes import Job, every, run_jobs
from claimc_runtime.core.compiled import compiled_of
from claimc_runtime.core.domains import scope_names
from claimc_runtime.results import StoreError
from claimc_runtime.results.capture import Recorder, reused_task
from claimc_runtime.results.journal import COMMIT_SECONDS, Journal
from claimc_runtime.results.records import Experiment, timestamp
from claimc_runtime.results.store import Store

if TYPE_CHECKING:
    from claimc.running.cluster import Cluster

_SEED_BITS = 52  # Any reader of JSON keeps such a number exact.


@dataclass(frozen=True)
class Selection:
    """Which tasks to run."""

    paths: Sequence[str]
    seed: int | None
    params: Mapping[str, str]
    tasks: Sequence[str]
    tags: Sequence[str]
    config: Path | None


@dataclass(frozen=True)
class OutputOptions:
    """What to do with the results."""

    folder: Path
    fresh: bool
    name: str | None
    format: str
    every_row: bool
    fail_on_skip: bool


def run(selection: Selection, setup: Setup, output: OutputOptions, cluster: Cluster | None) -> int:
    """Print the results and return the exit code. What is raised means that nothing ran."""
    seed = selection.seed if selection.seed is not None else _seed_of(output.folder)
    loaded = _load(selection, setup, seed)
    terminal.write(sys.stderr, loaded.warnings)
    judged_task = next((getattr(t, "id", "?") for t in loaded.claim if _needs_judge(t)), None)
    examine = partial(cluster.examine, setup) if cluster else setup.examine
    resolved = run_loop(lambda: examine(judged_task))

    with Store.create(output.folder) as store:
        if (kept := store.keep_seed(seed)) != seed and selection.seed is None:
            seed, loaded = kept, _load(selection, setup, kept)  # Another command came first.
        experiment = Experiment(
            number=0,
            name=output.name,
            kind="run",
            title=loaded.title,
            started=timestamp(),
            complete=False,
            seed=seed,
            params=dict(selection.params),
            target=resolved.target,
            optimizer=resolved.optimizer,
            judge=resolved.judge,
            scope=scope_names(resolved.scope),
            read_only=scope_names(resolved.read_only),
            notes=resolved.notes,
            planned=len(loaded.claim),
            limits=setup.limits.as_json(),
        )
        with _settled_heap():
            return _Session(loaded, setup, resolved, store, cluster).run(experiment, output)


@dataclass(frozen=True)
class _Session:
    loaded: Loaded
    setup: Setup
    resolved: ResolvedSetup
    store: Store
    cluster: Cluster | None

    def run(self, experiment: Experiment, output: OutputOptions) -> int:
        claim, store, setting = self.loaded.claim, self.store, self.resolved.fingerprint
        fingerprints = [found.fingerprint if found else None for found in map(compiled_of, claim)]
        keys = list(self._keys(fingerprints))
        stored = {} if output.fresh else store.reusable(setting).finished
        summary = RunSummary(experiment.planned)
        journal = store.begin(experiment, setting=setting, keys=keys, committed=summary.add)
        print_heading(journal.experiment, sys.stdout if output.format == "text" else sys.stderr)
        stop: BaseException | None = None
        try:
            with journal:
                jobs: list[Job] = []
                for position, (task, key) in enumerate(zip(claim, keys, strict=True)):
                    if key and 0 in stored.get(key, ()):
                        journal.add_task(reused_task(task, position, store.reuse(stored[key][0])))
                    else:
                        jobs.append((position, task))
                journal.commit()
                if jobs:
                    run_loop(lambda: self._attack(jobs, fingerprints, journal, summary))
        except (KeyboardInterrupt, StoreError, UsageError) as error:
            stop = error

        experiment = journal.experiment
        print_results(
            experiment,
            lambda: store.tasks(experiment),
            output.format,
            every_row=output.every_row,
            fail_on_skip=output.fail_on_skip,
            summary=summary,
            heading=False,
        )
        if stop is not None:
            cause = "interrupted" if isinstance(stop, KeyboardInterrupt) else f"error: {stop}"
            terminal.err(f"{cause}\nWhat is done is stored; run again, without --fresh, to go on.")
        if isinstance(stop, KeyboardInterrupt):
            return 130
        return summary.exit_code(fail_on_skip=output.fail_on_skip, complete=experiment.complete)

    def _keys(self, fingerprints: list[str | None]) -> Iterator[str | None]:
        """What each task's result is found by. Tasks that are alike each get one of their own."""
        met: dict[str, int] = {}
        for task, key in zip(self.loaded.claim, fingerprints, strict=True):
            if key is None:  # A task written in Python is never reused.
                yield None
                continue
            if self.resolved.judge and _needs_judge(task):
                key += f" {self.resolved.judge_fingerprint}"
            met[key] = twins = met.get(key, 0) + 1
            yield key if twins == 1 else f"{key} #{twins}"

    async def _attack(
        self, jobs: list[Job], fingerprints: list[str | None], journal: Journal, summary: RunSummary
    ) -> None:
        setup, resolved = self.setup, self.resolved
        with progress(summary, journal.experiment.planned) as refresh:
            async with every(COMMIT_SECONDS, journal.commit), every(0.1, refresh):
                if self.cluster:
                    await self.cluster.run(setup, resolved, self.loaded.modules, jobs, journal)
                else:
                    lanes = min(resolved.concurrency, len(jobs))
                    recorder = Recorder(journal, fingerprints)
                    await run_jobs(jobs, setup.rules(resolved), lanes, recorder)


def _seed_of(folder: Path) -> int:
    if store := Store.find(folder):
        with store:
            if (seed := store.seed) is not None:
                return seed
    return secrets.randbits(_SEED_BITS)


def _load(selection: Selection, setup: Setup, seed: int) -> Loaded:
    return load_claim(
        selection.paths,
        seed=seed,
        params=selection.params,
        judge=DeferredJudge(setup.project, setup.judge),
        tasks=selection.tasks,
        tags=selection.tags,
        config=selection.config,
    )


def _needs_judge(task: Task[Any]) -> bool:
    compiled = compiled_of(task)
    return compiled is not None and compiled.needs_judge


@contextmanager
def _settled_heap() -> Iterator[None]:
    """Spare the collector from walking every task and module again and again."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
