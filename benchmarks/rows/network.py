"""Whether claimc keeps a slow HTTP target busy."""

import asyncio
import json
import math
import time
from collections.abc import Iterator
from statistics import median

from aiohttp import web
from aiohttp.test_utils import RawTestServer

from benchmarks import work
from benchmarks.measure import Bench, Cost, verify
from benchmarks.report import Line, Process, Ratio

_DELAY = 0.1


class _App:
    """Echoes each message after a delay, and notes when it was busy."""

    def __init__(self) -> None:
        self.first, self.last = math.inf, -math.inf
        self.answered = self.open = self.most_open = 0

    async def handle(self, request: web.BaseRequest) -> web.Response:
        self.first = min(self.first, time.perf_counter())
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        await asyncio.sleep(_DELAY)
        body = await request.json()
        self.open -= 1
        self.answered += 1
        self.last = time.perf_counter()
        return web.json_response({"answer": body["text"]})


def network(bench: Bench) -> Iterator[Line]:
    count, lanes = bench.size(1000), bench.size(100)
    asyncio.run(_attack(bench, lanes, lanes))  # Fills the bytecode cache.
    runs = [asyncio.run(_attack(bench, count, lanes)) for _ in range(bench.repeats)]
    ideal = count / lanes * _DELAY
    label = f"{count:,} tasks over HTTP"
    yield Process(f"{label}: claimc", Cost.median([cost for cost, _ in runs]))
    share = ideal / median(busy for _, busy in runs)
    yield Ratio(f"{label}: throughput at the server, to the ideal", share, 0.8, at_least=True)


async def _attack(bench: Bench, count: int, lanes: int) -> tuple[Cost, float]:
    """The cost of the work, and the seconds from the first request to the last response."""
    app, folder = _App(), work.prepare(bench, count)
    async with RawTestServer(app.handle, host="127.0.0.1") as server:
        target = {
            "kind": "http",
            "url": str(server.make_url("/chat")),
            "body": {"session": "{{ session }}", "text": "{{ message }}"},
            "reply": "response.answer",
            "concurrency": lanes,
        }
        (folder / "claimc.yaml").write_text(json.dumps({"targets": {"app": target}}))
        cost = await asyncio.to_thread(work.run_claimc, bench, folder, count, target="app")
    verify("the number of requests", app.answered, count)
    verify(f"at most {lanes} requests were open at once", app.most_open <= lanes, True)
    return cost, app.last - app.first
