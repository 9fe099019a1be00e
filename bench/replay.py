"""The speed of `rankscope replay`, against `smpirun -replay` on the same trace, model and algorithms."""

import json
import math
import shutil
import time
from pathlib import Path
from statistics import median

from bench.analysis import Timed, timed
from bench.jobs import LIMITED, Bench, execute
from bench.table import Table

HALO_DOUBLES = 1024
ACTIONS_A_STEP = 11
# Ranks, steps, and how many times faster than SimGrid. The steps keep SimGrid busy for up to a minute.
BESIDE_SIMGRID = [(16, 2000, 10), (512, 20, 30), (1024, 10, 100)]
SLOW_RANKS = 512
# Ranks and steps, for the same number of messages.
SMALL, LARGE = (256, 1280), (16384, 20)
MOST_GROWTH = 3
HUGE = (131072, 3)
MOST_MIB = 2048
PLATFORM = """<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <cluster id="c" prefix="n" suffix="" radical="0-{last}" speed="1Gf" bw="1.25GBps" lat="1us"
           bb_bw="100GBps" bb_lat="1us"/>
</platform>
"""


def write_case(folder: Path, ranks: int, steps: int) -> None:
    """A cluster, and the trace of `stencil STEPS 1024 1` with a microsecond of computation in each step."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "platform.xml").write_text(PLATFORM.format(last=ranks - 1))
    (folder / "hosts").write_text("".join(f"n{rank}\n" for rank in range(ranks)))
    (folder / "list").write_text("".join(f"{rank}.txt\n" for rank in range(ranks)))
    width = max(divisor for divisor in range(1, math.isqrt(ranks) + 1) if ranks % divisor == 0)
    for rank in range(ranks):
        row = rank - rank % width
        peers = [
            row + (rank + 1) % width,
            row + (rank - 1) % width,
            (rank + width) % ranks,
            (rank - width) % ranks,
        ]
        sent = HALO_DOUBLES - (rank * 2654435761 % 2**32 >> 8) % (HALO_DOUBLES // 2)
        step = [
            *(f"irecv {peer} {side ^ 1} {HALO_DOUBLES} 0" for side, peer in enumerate(peers)),
            *(f"isend {peer} {side} {sent} 0" for side, peer in enumerate(peers)),
            "waitall 8",
            "compute 1000",
            "allreduce 1 0 0",
        ]
        lines = "".join(f"{rank} {action}\n" for action in step)
        (folder / f"{rank}.txt").write_text(f"{rank} init\n{lines * steps}{rank} finalize\n")


def ours(bench: Bench, folder: Path) -> Timed:
    shutil.rmtree(folder / "run", ignore_errors=True)
    machine = ["--platform", "platform.xml", "--hostfile", "hosts", "--cfg", "smpi/coll-selector:default"]
    return timed([*LIMITED, bench.rankscope, "replay", "list", *machine, "-o", "run"], folder)


def simgrid(folder: Path, ranks: int) -> tuple[float, float]:
    """The seconds that it took, and those that it predicts."""
    smpirun = f"smpirun -np {ranks} -platform platform.xml -hostfile hosts -replay list 2>&1"
    start = time.perf_counter()
    lines = execute(["sh", "-c", smpirun], folder).splitlines()
    seconds = time.perf_counter() - start
    return seconds, max(float(line.split()[-1]) for line in lines if "Simulation time" in line)


def figures(ranks: int, steps: int, runs: list[Timed]) -> list[str]:
    """The ranks, the actions, our peak MiB, and our thousand actions a second."""
    actions = ranks * steps * ACTIONS_A_STEP
    rate, peak = actions / median(run.seconds for run in runs) / 1000, max(run.peak_mib for run in runs)
    return [f"{ranks:,}", f"{actions:,}", f"{peak:,.0f}", f"{rate:,.0f}"]


def measure(bench: Bench) -> Table:
    folder, few = bench.folder / "replay", min(bench.rounds, 3)
    table = Table(
        f"Thousand actions a second, median of {bench.rounds}; of {few} from {SLOW_RANKS} ranks on",
        ["Ranks", "Actions", "Peak MiB", "rankscope", "smpirun", "Ratio", "Predictions differ", "Target"],
    )
    for ranks, steps, target in BESIDE_SIMGRID:
        write_case(folder, ranks, steps)
        rounds = few if ranks >= SLOW_RANKS else bench.rounds
        pairs = [(ours(bench, folder), simgrid(folder, ranks)) for _ in range(rounds)]
        runs, peer = [run for run, _ in pairs], median(seconds for _, (seconds, _) in pairs)
        predicted = json.loads(execute([bench.rankscope, "report", "run", "--json"], folder))["duration_s"]
        ratio, difference = peer / median(run.seconds for run in runs), predicted / pairs[0][1][1] - 1
        peer_rate = ranks * steps * ACTIONS_A_STEP / peer / 1000
        verdict = table.judge(f"{target} times, 1%", ratio >= target and abs(difference) <= 0.01)
        table.add(
            *figures(ranks, steps, runs), f"{peer_rate:,.1f}", f"{ratio:.0f}", f"{difference:+.2%}", verdict
        )
    shutil.rmtree(folder)
    return table


def scale(bench: Bench) -> Table:
    folder, rounds = bench.folder / "replay", min(bench.rounds, 3)
    table = Table(
        f"Thousand actions a second, median of {rounds}",
        ["Ranks", "Actions", "Peak MiB", "rankscope", "Target"],
    )

    def alone(ranks: int, steps: int, rounds: int) -> list[Timed]:
        write_case(folder, ranks, steps)
        return [ours(bench, folder) for _ in range(rounds)]

    small, large, huge = alone(*SMALL, rounds), alone(*LARGE, rounds), alone(*HUGE, 1)
    growth = median(run.seconds for run in large) / median(run.seconds for run in small)
    table.add(*figures(*SMALL, small), "none")
    target = f"a message costs {growth:.1f} times that at {SMALL[0]}; at most {MOST_GROWTH}"
    table.add(*figures(*LARGE, large), table.judge(target, growth <= MOST_GROWTH))
    table.add(
        *figures(*HUGE, huge), table.judge(f"{MOST_MIB} MiB, 1,024 files", huge[0].peak_mib <= MOST_MIB)
    )
    shutil.rmtree(folder)
    return table
