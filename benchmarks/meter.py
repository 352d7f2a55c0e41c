"""Runs a command and writes down what it cost: `python meter.py FILE COMMAND...`.

A process starts with its parent's peak memory as its own, so the parent must be this small.
"""

import os
import sys
import time

if __name__ == "__main__":
    path, *command = sys.argv[1:]
    started = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    wall = time.perf_counter() - started
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    with open(path, "w") as file:
        print(usage.ru_utime + usage.ru_stime, wall, peak, file=file)
    sys.exit(os.waitstatus_to_exitcode(status))
