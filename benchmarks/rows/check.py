"""How soon `claimc check` answers for one small spec."""

import sys
from collections.abc import Iterator
from functools import partial

from benchmarks import work
from benchmarks.measure import Bench, Cost, Peer, verify
from benchmarks.peers import promptfoo
from benchmarks.report import Line, Process, Ratio, Skipped

_IMPORT = "import lark, yaml, jinja2, anyio"


def check(bench: Bench) -> Iterator[Line]:
    folder = work.prepare(bench, 1)
    validate = partial(promptfoo.validate, bench)
    peer = Peer(validate, validate)
    checks, imports = [], []
    for _ in range(1 + 3 * bench.repeats):
        cost, output = bench.claimc("check", "work.task", folder=folder)
        verify("`claimc check` counts the task", "1 task" in output, True)
        checks.append(cost)
        imports.append(bench.run([sys.executable, "-c", _IMPORT], folder)[0])
        peer.take_turn()
    # The first run of each command fills its bytecode cache.
    ours, floor = Cost.median(checks[1:]), Cost.median(imports[1:])
    yield Process("one test: `claimc check`", ours)
    yield Process(f"`{_IMPORT}`", floor)
    yield Ratio("`check`: CPU, to importing four libraries", ours.cpu / floor.cpu, 2)

    if peer.absence:
        yield Skipped("`check`: against `promptfoo validate`", peer.absence)
    else:
        yield Process("one test: `promptfoo validate`", peer.cost)
        yield Ratio("`check`: CPU, to `promptfoo validate`'s", ours.cpu / peer.cost.cpu, 1 / 10)
