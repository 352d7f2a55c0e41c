"""The driver's side of a Dask cluster: it deals out batches, and alone writes the store."""

from __future__ import annotations

import logging
import pickle
import uuid
from collections import deque
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import anyio

from claimc.claims.loading import ModuleSource
from claimc.errors import UsageError
from claimc.running import worker
from claimc.running.setup import ResolvedSetup, Setup
from claimc_runtime.control.lanes import Job, task_group
from claimc_runtime.results import StoreError
from claimc_runtime.results.capture import task_from_runs
from claimc_runtime.results.journal import Journal

CONNECT_SECONDS = 20.0
_DISMISS_SECONDS = 70.0  # Longer than a teardown may take.
_BATCHES_PER_WORKER = 2  # The second takes over the lanes that the first one's stragglers leave.

# A batch is as large as fits these, which bound what a killed worker or driver must do again.
_BATCH_SECONDS = 1.0
_BATCH_BYTES = 8_000_000
_BATCH_TASKS = 1000


class ClusterError(UsageError):
    """The cluster can't be reached, or can't run our tasks."""


class Cluster:
    """`workers` local processes, or the cluster of the scheduler at `address`."""

    def __init__(self, workers: int | None, address: str | None) -> None:
        if find_spec("distributed") is None:
            raise UsageError("--workers and --scheduler need Dask: pip install 'claimc[dask]'")
        self._workers = workers
        self._address = address

    async def examine(self, setup: Setup, judged_task: str | None) -> ResolvedSetup:
        """Examine where the tasks will run: the driver may have neither the keys nor the class."""
        if self._address is None:
            return await setup.examine(judged_task)
        with suppress(UsageError):  # The project then carries a prompts file that is only here.
            setup.project.optimizer(setup.optimizer)
        async with self._client() as client:
            asked = client.submit(worker.examine, pickle.dumps(setup), judged_task, pure=False)
            resolved: ResolvedSetup = _opened(await asked)
        return resolved

    async def run(
        self,
        setup: Setup,
        resolved: ResolvedSetup,
        modules: tuple[ModuleSource, ...],
        jobs: list[Job],
        journal: Journal,
    ) -> None:
        async with self._client() as client:
            await _Dealer(client, worker.Kit(setup, resolved, modules), jobs, journal).deal()

    @asynccontextmanager
    async def _client(self) -> AsyncIterator[Any]:
        import dask.config
        import distributed

        dask_api: Any = distributed  # Its asynchronous side has no annotations.
        stack = AsyncExitStack()
        try:
            where = self._address
            if where is None:
                stack.enter_context(dask.config.set(_LOCAL_CONFIG))
                where = await stack.enter_async_context(
                    dask_api.LocalCluster(n_workers=self._workers, **_LOCAL_CLUSTER)
                )
            client = await stack.enter_async_context(
                dask_api.Client(
                    where, asynchronous=True, set_as_default=False, timeout=CONNECT_SECONDS
                )
            )
            await client.wait_for_workers(1, timeout=CONNECT_SECONDS)
            yield client
        except (ClusterError, StoreError):
            raise
        except Exception as error:
            which = f"the Dask cluster at {self._address}" if self._address else "the workers"
            raise ClusterError(
                f"can't use {which}: {str(error) or type(error).__name__}"
            ) from error
        finally:
            with anyio.CancelScope(shield=True), suppress(OSError):
                await stack.aclose()


_LOCAL_CLUSTER = {
    "asynchronous": True,
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    "threads_per_worker": _BATCHES_PER_WORKER,
    "memory_limit": 0,
    "silence_logs": logging.CRITICAL,
    "preload": [worker.__name__],
}
_LOCAL_CONFIG = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.daemon": False,  # A target may start processes of its own.
    "distributed.worker.profile.enabled": False,
    "distributed.scheduler.allowed-failures": 1,
}


class _Dealer:
    def __init__(self, client: Any, kit: worker.Kit, jobs: list[Job], journal: Journal) -> None:
        self._client = client
        self._command = uuid.uuid4().hex
        # As a task's result, it goes to each worker once, and is made again if they all die.
        self._kit = client.submit(bytes, pickle.dumps(kit), key=f"claimc-kit-{self._command}")
        self._waiting = deque(jobs)
        self._suspects: list[Job] = []
        self._journal = journal
        self._least = self._size = kit.resolved.concurrency
        self._out: set[Any] = set()
        self._returned = anyio.Event()

    async def deal(self) -> None:
        try:
            await self._deal_batches()
            # A task may kill every worker that it meets. Alone, it takes no other with it.
            for position, task in self._suspects:
                if not await self._collect(self._submit([(position, task)])):
                    lost = task_from_runs(task, position, (), "each worker that ran it died")
                    self._journal.add_task(replace(lost, stop_reason="error"))
        finally:
            with anyio.move_on_after(_DISMISS_SECONDS, shield=True), suppress(Exception):
                await self._client.run(worker.dismiss, self._command, on_error="ignore")
                for future in list(self._out):
                    await self._collect(future)

    async def _deal_batches(self) -> None:
        async with task_group() as group:
            while self._waiting:
                room = _BATCHES_PER_WORKER * max(len(await self._client.nthreads()), 1)
                while self._waiting and len(self._out) < room:
                    size = min(self._size, max(len(self._waiting) // room, self._least))
                    size = min(size, len(self._waiting))
                    batch = [self._waiting.popleft() for _ in range(size)]
                    group.start_soon(self._follow, self._submit(batch), batch)
                self._returned = anyio.Event()
                with anyio.move_on_after(1):  # A worker may have joined.
                    await self._returned.wait()

    def _submit(self, batch: list[Job]) -> Any:
        key = f"claimc-batch-{uuid.uuid4().hex}"
        jobs = pickle.dumps(batch)
        future = self._client.submit(worker.run_batch, self._command, self._kit, jobs, key=key)
        self._out.add(future)
        return future

    async def _follow(self, future: Any, batch: list[Job]) -> None:
        if not await self._collect(future):
            self._suspects += batch
        self._returned.set()

    async def _collect(self, future: Any) -> bool:
        """Hand a batch's records to the journal. False if Dask gave up on it, as workers died."""
        from distributed import KilledWorker

        try:
            reply = await future
        except KilledWorker:
            self._out.discard(future)
            return False
        self._out.discard(future)
        harvest: worker.Harvest = _opened(reply)
        self._journal.add_concealed(harvest.concealed)
        for run in harvest.runs:
            self._journal.add_run(*run)
        for task in harvest.tasks:
            self._journal.add_task(task)
        scale = min(_BATCH_SECONDS / (harvest.seconds or 1e-3), _BATCH_BYTES / len(reply), 4)
        self._size = max(min(int(len(harvest.tasks) * scale), _BATCH_TASKS), self._least)
        return True


def _opened(reply: bytes) -> Any:
    value = pickle.loads(reply)
    if isinstance(value, str):
        raise ClusterError(f"on a worker: {value.removeprefix('error: ')}")
    return value
