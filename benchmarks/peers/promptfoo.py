"""promptfoo, always in a network namespace that has only loopback."""

import json
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

from benchmarks import work
from benchmarks.measure import Bench, Cost, Unavailable, verify
from benchmarks.peers.installing import install

VERSION = "0.126.0"
NAME = f"promptfoo {VERSION}"

_NODE = (22, 22)
_CONFIG = {
    "prompts": ["{{prompt}}"],
    "providers": ["echo"],
    "defaultTest": {
        "assert": [
            {"type": "contains", "value": "{{word}}"},
            {"type": "regex", "value": r"code-\d{4}"},
        ]
    },
    "tests": "file://rows.csv",
}
_SOME_TESTS_FAILED = 100


def evaluate(bench: Bench, count: int) -> Cost:
    """The work, stored in promptfoo's own database, with no table or progress bar to draw."""
    arguments = ("eval", "--no-cache", "--no-table", "--no-progress-bar", "--no-share")
    cost, _ = _run(bench, count, *arguments, exits=_SOME_TESTS_FAILED)
    with closing(sqlite3.connect(_data(bench) / "promptfoo.db")) as database:
        rows = database.execute(
            "SELECT success FROM eval_results"
            " WHERE eval_id = (SELECT id FROM evals ORDER BY rowid DESC LIMIT 1) ORDER BY test_idx"
        )
        work.verify_verdicts(NAME, [bool(success) for (success,) in rows], count)
    return cost


def validate(bench: Bench) -> Cost:
    cost, output = _run(bench, 1, "validate")
    verify(f"{NAME} calls its configuration valid", "Configuration is valid" in output, True)
    return cost


def _run(bench: Bench, count: int, *arguments: str, exits: int = 0) -> tuple[Cost, str]:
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
    (folder / "promptfooconfig.json").write_text(json.dumps(_CONFIG))
    env = path | {
        "NODE_COMPILE_CACHE": str(bench.cache / "node-bytecode"),
        "PROMPTFOO_CONFIG_DIR": str(_data(bench)),
        "PROMPTFOO_DISABLE_TELEMETRY": "1",
        "PROMPTFOO_DISABLE_UPDATE": "1",
    }
    command = [*isolated, str(home / "node_modules" / ".bin" / "promptfoo"), *arguments]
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
