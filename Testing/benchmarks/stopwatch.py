"""Times functions and whole processes, for the benchmarks."""

import argparse
import os
import subprocess
import time
from pathlib import Path

DATA = Path(__file__).parents[3] / "shared" / "data"
REPEATS = 3


def cpu_time():
    """Of this process and its finished children; Windows reports none for the latter."""
    return time.process_time() + sum(os.times()[2:4])


def chosen_clock(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--cpu", action="store_true", help="CPU time in place of wall time, for a busy machine")
    return cpu_time if parser.parse_args().cpu else time.perf_counter


def best_seconds(work, clock):
    times = []
    for _ in range(REPEATS):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def run(scratch, *command):
    """A process's output. Python keeps its bytecode in `scratch`, so that repeats start as an installed tool does."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(scratch / "bytecode")}
    return subprocess.run(command, check=True, capture_output=True, text=True, env=environment).stdout


def print_header(*columns):
    print(f"| {' | '.join(columns)} |\n|{'---|' * len(columns)}")


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def size_of(shape):
    return " × ".join(map(str, shape[::-1]))
