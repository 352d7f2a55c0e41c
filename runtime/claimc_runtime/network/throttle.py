"""Limits on how many requests a server gets at once, and how often."""

from __future__ import annotations

import asyncio
import threading
from collections import deque
from concurrent.futures import Future
from math import inf
from time import monotonic


class Throttle:
    """Enter it for each request. Any thread and any event loop may share one."""

    def __init__(self, concurrency: int | None, per_minute: float | None = None) -> None:
        self._lock = threading.Lock()
        self._free = concurrency or inf
        self._waiting: deque[Future[None]] = deque()
        self._spacing = 60 / per_minute if per_minute else 0.0
        self._next_start = 0.0

    def pause(self, seconds: float) -> None:
        """Start nothing for a while: a server that asks one caller to wait means all of them."""
        with self._lock:
            self._next_start = max(self._next_start, monotonic() + seconds)

    async def __aenter__(self) -> None:
        await self._take_place()
        try:
            while (wait := self._try_to_start()) > 0:
                await asyncio.sleep(wait)
        except BaseException:
            self._leave()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._leave()

    async def _take_place(self) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            turn: Future[None] = Future()
            self._waiting.append(turn)
        try:
            await asyncio.wrap_future(turn)
        except BaseException:
            if not turn.cancel():  # The place was handed over as we were cancelled.
                self._leave()
            raise

    def _try_to_start(self) -> float:
        with self._lock:
            now = monotonic()
            if (wait := self._next_start - now) <= 0:
                self._next_start = now + self._spacing
            return wait

    def _leave(self) -> None:
        with self._lock:
            while self._waiting:
                if (turn := self._waiting.popleft()).set_running_or_notify_cancel():
                    break
            else:
                self._free += 1
                return
        turn.set_result(None)
