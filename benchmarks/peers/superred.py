"""superred, in a virtual environment of its own."""

import json
import sys

from benchmarks import work
from benchmarks.measure import HERE, Bench, Cost, Unavailable
from benchmarks.peers.installing import install

VERSION = "0.3.0"
NAME = f"superred {VERSION}"


def run(bench: Bench, count: int) -> Cost:
    """The work, with nothing stored and nothing reported."""
    if not bench.peers:
        raise Unavailable("the peers were left out")
    home = bench.cache / f"superred-{VERSION}"
    python = home / "bin" / "python"
    install(
        home,
        [sys.executable, "-m", "venv", home],
        [python, "-m", "pip", "install", "--quiet", f"superred=={VERSION}"],
    )
    cost, output = bench.run(
        [python, "-P", HERE / "peers" / "superred_echo.py"],
        work.prepare(bench, count),
        env={"LITELLM_LOCAL_MODEL_COST_MAP": "True"},  # Or importing it fetches a price list.
    )
    work.verify_verdicts(NAME, json.loads(output.splitlines()[-1]), count)
    return cost
