"""An HTTP app that echoes each message after a delay.

`python slow_app.py PORT FILE COMMAND...` serves it while the command runs, and writes its counts
to the file. That is how it gets into the network namespace of a tool that has no other network.
"""

import asyncio
import json
import math
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from aiohttp import web
from aiohttp.test_utils import RawTestServer

DELAY = 0.1


@dataclass
class SlowApp:
    """`first` and `last` are the times of its first request and its last response."""

    first: float = math.inf
    last: float = -math.inf
    answered: int = 0
    open: int = 0
    most_open: int = 0

    @asynccontextmanager
    async def serving(self, port: int | None = None) -> AsyncIterator[str]:
        async with RawTestServer(self._handle, host="127.0.0.1", port=port) as server:
            yield str(server.make_url("/chat"))

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        self.first = min(self.first, time.perf_counter())
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        await asyncio.sleep(DELAY)
        body = await request.json()
        self.open -= 1
        self.answered += 1
        self.last = time.perf_counter()
        return web.json_response({"answer": body["text"]})


async def _main(port: str, file: str, *command: str) -> int:
    app = SlowApp()
    async with app.serving(int(port)):
        code = await (await asyncio.create_subprocess_exec(*command)).wait()
    Path(file).write_text(json.dumps(asdict(app)))
    return code


if __name__ == "__main__":
    sys.exit(asyncio.run(_main(*sys.argv[1:])))
