"""promptfoo, always in a network namespace that has only loopback."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from benchmarks import work
from benchmarks.measure import HERE, Bench, Cost, Unavailable, verify
from benchmarks.peers.installing import install
from benchmarks.slow_app import SlowApp

VERSION = "0.126.0"
NAME = f"promptfoo {VERSION}"

_NODE = (22, 22)
_CONFIG = {
    "prompts": ["{{prompt}}"],
    "defaultTest": {
        "assert": [
            {"type": "contains", "value": "{{word}}"},
            {"type": "regex", "value": r"code-\d{4}"},
        ]
    },
    "tests": "file://rows.csv",
}
_EVAL = ("eval", "--no-cache", "--no-table", "--no-progress-bar", "--no-share")
_SOME_TESTS_FAILED = 100
_PORT = 9000  # Every port is free in a new namespace.
_HTTP_PROVIDER = {
    "id": "http",
    "config": {
        "url": f"http://127.0.0.1:{_PORT}/chat",
        "method": "POST",
        "headers": {"Content-Type": "application/json"},
        "body": {"text": "{{prompt}}"},
        "transformResponse": "json.answer",
    },
}


def evaluate(bench: Bench, count: int) -> Cost:
    """The work, stored in promptfoo's own database, with no table or progress bar to draw."""
    cost, _ = _run(bench, count, *_EVAL, exits=_SOME_TESTS_FAILED)
    _verify_verdicts(bench, count)
    return cost


def evaluate_over_http(bench: Bench, count: int, lanes: int) -> tuple[Cost, SlowApp]:
    """The app runs in promptfoo's namespace, so a second meter measures promptfoo alone."""
    if bench.peers and not shutil.which("ip"):
        raise Unavailable("no `ip`, to bring up loopback in promptfoo's network namespace")
    counts, reading = bench.scratch / "app.json", bench.scratch / "promptfoo-reading"
    wrappers = (
        *("sh", "-c", 'ip link set lo up && exec "$@"', "sh"),
        *(sys.executable, "-P", HERE / "slow_app.py", str(_PORT), counts),
        *(sys.executable, "-I", "-S", HERE / "meter.py", reading),
    )
    arguments = (*_EVAL, "--max-concurrency", str(lanes))
    _run(
        bench, count, *arguments, exits=_SOME_TESTS_FAILED, provider=_HTTP_PROVIDER, under=wrappers
    )
    _verify_verdicts(bench, count)
    cost = Cost(*map(float, reading.read_text().split()))
    return cost, SlowApp(**json.loads(counts.read_text()))


def _verify_verdicts(bench: Bench, count: int) -> None:
    with closing(sqlite3.connect(_data(bench) / "promptfoo.db")) as database:
        rows = database.execute(
            "SELECT success FROM eval_results"
            " WHERE eval_id = (SELECT id FROM evals ORDER BY rowid DESC LIMIT 1) ORDER BY test_idx"
        )
        work.verify_verdicts(NAME, [bool(success) for (success,) in rows], count)


def validate(bench: Bench) -> Cost:
    cost, output = _run(bench, 1, "validate")
    verify(f"{NAME} calls its configuration valid", "Configuration is valid" in output, True)
    return cost


def _run(
    bench: Bench,
    count: int,
    *arguments: str,
    exits: int = 0,
    provider: object = "echo",
    under: Sequence[str | Path] = (),
) -> tuple[Cost, str]:
    """`under` are the words that stand before promptfoo's command, inside the namespace."""
    if not bench.peers:
        raise Unavailable("the peers were left out")
    isolated = _isolation()
    home = bench.cache / f"promptfoo-{VERSION}"
    path = {"PATH": f"{_node(bench).parent}{os.pathsep}{os.environ['PATH']}"}
    # An install script would run outside the namespace, and the work needs none.
    options = ("--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error")
    install(
        home,
        ["npm", "install", "--prefix", home, *options, f"promptfoo@{VERSION}"],
        env=os.environ | path,
    )
    folder = work.prepare(bench, count)
    (folder / "promptfooconfig.json").write_text(json.dumps(_CONFIG | {"providers": [provider]}))
    env = path | {
        "NODE_COMPILE_CACHE": str(bench.cache / "node-bytecode"),
        "PROMPTFOO_CONFIG_DIR": str(_data(bench)),
        "PROMPTFOO_DISABLE_TELEMETRY": "1",
        "PROMPTFOO_DISABLE_UPDATE": "1",
    }
    command = [*isolated, *under, str(home / "node_modules" / ".bin" / "promptfoo"), *arguments]
    return bench.run(command, folder, exits=exits, env=env)


def _data(bench: Bench) -> Path:
    return bench.scratch / "promptfoo"


def _isolation() -> list[str]:
    """The words that start a command in a new network namespace."""
    if not shutil.which("unshare"):
        raise Unavailable("no `unshare`, to keep promptfoo off the network")
    words = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
    if subprocess.call([*words, "true"], stderr=subprocess.DEVNULL):
        raise Unavailable("no right to a network namespace, to keep promptfoo off the network")
    return words


def _node(bench: Bench) -> Path:
    if found := shutil.which("node"):
        version = subprocess.check_output([found, "--print", "process.versions.node"], text=True)
        if tuple(map(int, version.split(".")[:2])) >= _NODE:
            return Path(found)
    home, needed = bench.cache / "node", "{}.{}".format(*_NODE)
    node = home / "bin" / "node"
    if not node.exists() and not shutil.which("micromamba"):
        raise Unavailable(f"neither Node {needed} nor micromamba is on PATH")
    options = ("--yes", "--quiet", "--override-channels", "--channel", "conda-forge")
    install(home, ["micromamba", "create", "--prefix", home, *options, f"nodejs>={needed},<23"])
    return node
