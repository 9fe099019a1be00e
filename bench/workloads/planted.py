"""usage: planted.py CASE [fixed]

Each case has one reason to be slow, which `fixed` removes.
"""

import importlib
import sys
import time

# Imported by name, as only the benchmark installs it.
WORLD = importlib.import_module("mpi4py.MPI").COMM_WORLD


def compute(seconds: float) -> None:
    end = time.process_time() + seconds
    while time.process_time() < end:
        sum(range(5000))


def radiate(seconds: float) -> None:
    compute(seconds)


def nap() -> None:
    time.sleep(0.03)


def main(case: str, fixed: bool) -> None:
    for _ in range(20):
        compute(0.03)
        if case in ("steady", "naps"):
            radiate(0.024 / WORLD.size if fixed else 0.024 * (WORLD.rank == 1))
        if case == "all_sleep" and not fixed:
            nap()
        if case == "naps":
            sent = WORLD.isend(0, 1 - WORLD.rank)
            while not WORLD.iprobe():
                time.sleep(1e-4)
            WORLD.recv()
            sent.wait()
        else:
            WORLD.allreduce(1)


main(sys.argv[1], len(sys.argv) > 2)
