"""How soon `claimc check` answers for one small spec, and for a long one."""

import sys
from collections.abc import Iterator
from functools import partial

from benchmarks import work
from benchmarks.measure import Bench, Cost, Peer, verify
from benchmarks.peers import promptfoo
from benchmarks.report import Line, Process, Ratio, Skipped
from benchmarks.rows.compiling import distinct_tasks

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

    size = bench.size(1000)
    (folder / "many.task").write_text(distinct_tasks(size))
    runs = [bench.claimc("check", "many.task", folder=folder) for _ in range(bench.repeats)]
    verify("`claimc check` counts the tasks", f"ok: {size:,} task" in runs[0][1], True)
    many = Cost.median([cost for cost, _ in runs])
    yield Process(f"{size:,} distinct tasks: `claimc check`", many)
    yield Ratio(f"`check` on {size:,} tasks: CPU, to the same import", many.cpu / floor.cpu, 25)

    if peer.absence:
        yield Skipped("`check`: against `promptfoo validate`", peer.absence)
    else:
        yield Process("one test: `promptfoo validate`", peer.cost)
        yield Ratio("`check`: CPU, to `promptfoo validate`'s", ours.cpu / peer.cost.cpu, 1 / 10)
