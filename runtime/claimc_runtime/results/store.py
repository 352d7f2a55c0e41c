"""A folder of stored results."""

from __future__ import annotations

import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar

from claimc_runtime.core.redaction import scrub_value
from claimc_runtime.results import StoreError
from claimc_runtime.results.codec import Decoder, dump, load
from claimc_runtime.results.database import Database
from claimc_runtime.results.journal import Journal
from claimc_runtime.results.records import Experiment, RunRecord, Status, TaskRecord

_T = TypeVar("_T")
_PAGE = 500
_EXPERIMENTS = "SELECT number, name, complete, record FROM experiments"


class Store:
    """Every experiment of one results folder. Close it, or use it in a `with` block.

    Only `create` and `close` are public. The other methods serve claimc's commands, and may change.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._decoder = Decoder(self._blob)

    @classmethod
    def create(cls, folder: str | os.PathLike[str]) -> Store:
        """Open a folder's store, and make it first if there is none."""
        return cls(Database.create(Path(folder)))

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> Store:
        """Open a store that exists."""
        if (store := cls.find(folder)) is None:
            raise StoreError(f"there are no stored results in {folder}; `claimc run` makes them")
        return store

    @classmethod
    def find(cls, folder: str | os.PathLike[str]) -> Store | None:
        """Open a folder's store, if it has one."""
        database = Database.open(Path(folder))
        return None if database is None else cls(database)

    def __enter__(self) -> Store:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    @property
    def path(self) -> Path:
        return self._database.path

    @property
    def seed(self) -> int | None:
        """The seed of the first `claimc run` in this folder."""
        rows = self._database.read("SELECT value FROM folder WHERE name = 'seed'")
        return int(rows[0][0]) if rows else None

    def keep_seed(self, seed: int) -> int:
        """Make `seed` the folder's, unless it has one. Returns the folder's."""
        with self._database.transaction() as connection:
            connection.execute("INSERT OR IGNORE INTO folder VALUES ('seed', ?)", (str(seed),))
        kept = self.seed
        assert kept is not None
        return kept

    def experiments(self) -> list[Experiment]:
        """All of them, oldest first."""
        rows = self._database.read(f"{_EXPERIMENTS} ORDER BY number")
        return [self._decoded(_experiment, *row) for row in rows]

    def experiment(self, which: int | str | None = None) -> Experiment:
        """The one with this number, or the latest with this name, or the latest of all."""
        every = self.experiments()
        for experiment in reversed(every):
            if which in (None, "latest") or str(which) in (str(experiment.number), experiment.name):
                return experiment
        if not every:
            raise StoreError(f"{self.path.parent} holds no experiment yet")
        known = ", ".join(
            f"{e.number} ({e.name})" if e.name else str(e.number) for e in every[-10:]
        )
        raise StoreError(f"{self.path.parent} has no experiment `{which}`; its latest are {known}")

    def tasks(self, experiment: Experiment) -> Iterator[TaskRecord]:
        """An experiment's finished tasks, in the claim's order, read as they are needed."""
        query = (
            "SELECT position, record FROM tasks WHERE experiment = ? AND position > ?"
            f" ORDER BY position LIMIT {_PAGE}"
        )
        position = -1
        while page := self._database.read(query, (experiment.number, position)):
            for position, row in page:
                yield self._decoded(self._decoder.task, position, row)

    def runs(self, experiment: Experiment, task: TaskRecord) -> Iterator[RunRecord]:
        """A task's runs, in order, read as they are needed."""
        return (self.run(experiment, task, number) for number in range(task.runs))

    def run(self, experiment: Experiment, task: TaskRecord, number: int) -> RunRecord:
        """One run, counted from 0."""
        rows = self._database.read(
            "SELECT record FROM runs WHERE experiment = ? AND position = ? AND number = ?",
            (*(task.source or (experiment.number, task.position)), number),
        )
        if not rows:
            raise StoreError(f"{self.path} has no run {number + 1} of `{task.id}`")
        return self._decoded(self._decoder.run, rows[0][0])

    def begin(
        self,
        experiment: Experiment,
        *,
        setting: str | None = None,
        keys: Sequence[str | None] = (),
        committed: Callable[[TaskRecord], object] | None = None,
    ) -> Journal:
        """Start to write an experiment, under the next number.

        Its results can be reused only if it is given a `setting`, and `keys` by position.
        `committed` is called with each task once that is in the file.
        """
        details = asdict(experiment)
        for column in ("number", "name", "complete"):
            del details[column]
        for name in ("title", "params", "target", "optimizer", "judge", "notes"):
            details[name] = scrub_value(details[name])
        with self._database.transaction() as connection:
            cursor = connection.execute(
                "INSERT INTO experiments VALUES (NULL, ?, ?, 0, ?)",
                (experiment.name, setting, record := dump(details)),
            )
        assert cursor.lastrowid is not None
        stored = _experiment(cursor.lastrowid, experiment.name, False, record)
        return Journal(self._database, stored, keys, committed)

    def reusable(self, setting: str) -> dict[str, int]:
        """For each key, a handle for `reuse` on its latest result, unless that was an error."""
        latest: dict[str, int] = {}
        query = "SELECT number FROM experiments WHERE setting = ? ORDER BY number"
        for (number,) in self._database.read(query, (setting,)):
            for key, status, handle in self._database.read(
                "SELECT key, status, rowid FROM tasks WHERE experiment = ? AND key IS NOT NULL",
                (number,),
            ):
                if status == Status.ERROR:
                    latest.pop(key, None)
                else:
                    latest[key] = handle
        return latest

    def reuse(self, handle: int) -> TaskRecord:
        """A stored result, with the `source` that leads to its runs."""
        query = "SELECT experiment, position, record FROM tasks WHERE rowid = ?"
        [(experiment, position, row)] = self._database.read(query, (handle,))
        task = self._decoded(self._decoder.task, position, row)
        task.source = experiment, position
        return task

    def _blob(self, digest: str) -> bytes:
        rows = self._database.read("SELECT data FROM blobs WHERE digest = ?", (digest,))
        data: bytes = rows[0][0]
        return data

    def _decoded(self, decode: Callable[..., _T], *row: Any) -> _T:
        try:
            return decode(*row)
        except (ValueError, LookupError, TypeError, zlib.error) as error:
            raise StoreError(f"{self.path} is damaged: a record can't be read") from error


def _experiment(number: int, name: str | None, complete: int, record: str) -> Experiment:
    loose = Experiment(number=number, name=name, complete=bool(complete), **load(record))
    return replace(
        loose,
        scope=tuple(loose.scope),
        read_only=tuple(loose.read_only),
        notes=tuple(loose.notes),
        concealed=tuple(loose.concealed),
    )
