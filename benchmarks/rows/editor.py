"""How long the language server keeps an editor waiting while it checks a long file."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from importlib.util import find_spec
from queue import Queue
from statistics import median
from threading import Thread
from typing import IO, Any

from benchmarks.measure import Bench, verify
from benchmarks.report import Line, Ratio, Skipped
from benchmarks.rows.compiling import distinct_tasks

_PAUSE_SECONDS = 0.1
_PATIENCE_SECONDS = 120


def editor(bench: Bench) -> Iterator[Line]:
    """Asks again and again until the diagnostics come, so as to meet every phase of the check."""
    what = "hover and completion during a check"
    if find_spec("pygls") is None:
        yield Skipped(what, "needs claimc[lsp]")
        return
    size = bench.size(1000)
    text, folder = distinct_tasks(size), bench.folder()
    document = {"uri": (folder / "many.task").as_uri()}
    lines = text.split("\n")
    line = max(number for number, each in enumerate(lines) if "reveals" in each)
    position = {"line": line, "character": lines[line].index("reveals") + 3}
    place = {"textDocument": document, "position": position}
    command = [sys.executable, "-m", "claimc", "lsp"]
    env = os.environ | {"PYTHONPYCACHEPREFIX": str(bench.cache / "bytecode")}
    with subprocess.Popen(
        command, cwd=folder, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as server:
        client = _Client(server)
        client.request("initialize", {"capabilities": {}})
        opened = document | {"languageId": "claimc", "version": 1, "text": ""}
        client.send("textDocument/didOpen", {"textDocument": opened})
        client.diagnostics.get(timeout=_PATIENCE_SECONDS)  # The server is warm.
        change = {"textDocument": document | {"version": 2}, "contentChanges": [{"text": text}]}
        client.send("textDocument/didChange", change)
        started = time.perf_counter()
        waits: list[float] = []
        while not waits or client.diagnostics.empty():
            for method in "hover", "completion":
                asked = time.perf_counter()
                answer = client.request(f"textDocument/{method}", place)
                waits.append(time.perf_counter() - asked)
                verify(f"{method} knows `reveals`", "reveals" in json.dumps(answer), True)
            time.sleep(_PAUSE_SECONDS)
        checking = time.perf_counter() - started
        verify("the diagnostics", client.diagnostics.get(), [])
        client.request("shutdown", None)
        client.send("exit", None)
    times = f"median {median(waits) * 1000:.0f} ms, longest {max(waits) * 1000:.0f} ms"
    yield Ratio(
        f"{what} of {size:,} tasks ({times}): the longest wait, to the check's time",
        max(waits) / checking,
        1 / 10,
    )


class _Client:
    """The least of the protocol, with one request at a time."""

    def __init__(self, server: subprocess.Popen[bytes]) -> None:
        assert server.stdin and server.stdout
        self._stdin = server.stdin
        self._answers: Queue[Any] = Queue()
        self.diagnostics: Queue[Any] = Queue()
        Thread(target=self._read, args=(server.stdout,), daemon=True).start()

    def send(self, method: str, params: object, **more: object) -> None:
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self._stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self._stdin.flush()

    def request(self, method: str, params: object) -> Any:
        self.send(method, params, id=1)
        return self._answers.get(timeout=_PATIENCE_SECONDS)

    def _read(self, stream: IO[bytes]) -> None:
        while header := stream.readline():
            while stream.readline().strip():
                pass
            message = json.loads(stream.read(int(header.partition(b":")[2])))
            if "id" in message:
                self._answers.put(message.get("result"))
            elif message["method"] == "textDocument/publishDiagnostics":
                self.diagnostics.put(message["params"]["diagnostics"])
