"""Lets one task run alone among concurrent ones."""

from __future__ import annotations

from asyncio import Event


class Exclusion:
    """A readers-writer lock that prefers writers. Each task enters as a reader, and may upgrade."""

    def __init__(self) -> None:
        self._sharing: set[object] = set()
        self._queue: list[object] = []  # The first runs alone, once nobody is sharing.
        self._changed = Event()

    async def enter(self, task: object) -> None:
        while self._queue:
            await self._changed.wait()
        self._sharing.add(task)

    async def be_alone(self, task: object) -> None:
        if task not in self._queue:
            self.leave(task)
            self._queue.append(task)
        while self._sharing or self._queue[0] is not task:
            await self._changed.wait()

    def leave(self, task: object) -> None:
        self._sharing.discard(task)
        if self._queue:
            if task in self._queue:
                self._queue.remove(task)
            self._changed.set()
            self._changed = Event()
