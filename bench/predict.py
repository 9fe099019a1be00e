"""How well a run over shared memory predicts the same program over loopback TCP, from `calibrate` alone."""

import json
import math
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from statistics import median

from bench.jobs import Bench, execute
from bench.table import Table

MOST_ERROR = 0.15
REAL_RUNS = 9
RECORDINGS = 3
LEAST_SECONDS = 3
SHARED_MEMORY = [
    "mpirun.openmpi",
    "--use-hwthread-cpus",
    "--bind-to",
    "core",
    "-n",
    "2",
    "--mca",
    "pml",
    "ob1",
]
TCP = [*SHARED_MEMORY, "--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo"]
MELT = Path("/usr/share/lammps/examples/melt/in.melt")

# The command for so many steps.
Program = Callable[[int], list[str | Path]]


def lammps(bench: Bench, cells: int) -> Program:
    """Debian's melt example in a box of so many cells a side. The smaller, the more it communicates."""
    text = MELT.read_text().replace("0 10 0 10 0 10", f"0 {cells} " * 3)
    script = bench.folder / f"in.melt-{cells}"
    script.write_text(re.sub(r"(?m)^run\s.*", "run ${steps}", text))
    return lambda steps: ["lmp", "-in", script, "-log", "none", "-var", "steps", str(steps)]


def real_seconds(bench: Bench, command: list[str | Path]) -> float:
    """By the program's own clock, with no tool loaded. It leaves out a set-up of a few milliseconds."""
    found = re.search(r"(?:simtime=|Loop time of )(\S+)", execute([*TCP, *command], bench.folder))
    if not found:
        raise SystemExit(f"bench: {command[0]} printed no time")
    return float(found[1])


def duration(bench: Bench, run: Path) -> float:
    return float(json.loads(execute([bench.rankscope, "report", run, "--json"], bench.folder))["duration_s"])


def predict(bench: Bench, command: list[str | Path]) -> tuple[float, float]:
    """The seconds of a recording over shared memory, and of its replay on a fresh calibration."""
    run, replayed, platform = (bench.folder / name for name in ["run", "replayed", "tcp.xml"])
    execute(
        [bench.rankscope, "calibrate", "--force", "--seconds", "4", "-o", platform, "--", *TCP], bench.folder
    )
    execute([bench.rankscope, "run", "-o", run, "--", *SHARED_MEMORY, *command], bench.folder)
    execute([bench.rankscope, "replay", run, "--platform", platform, "-o", replayed], bench.folder)
    seconds = duration(bench, run), duration(bench, replayed)
    shutil.rmtree(run)
    shutil.rmtree(replayed)
    return seconds


def measure(bench: Bench) -> Table:
    stencil = bench.build("stencil.c")
    programs: dict[str, tuple[Program, int]] = {
        "stencil, 8 KiB halos": (lambda steps: [stencil, str(steps), "1024"], 10_000),
        "LAMMPS melt, 4,000 atoms": (lammps(bench, 10), 300),
        "LAMMPS melt, 256 atoms": (lammps(bench, 4), 3000),
    }
    table = Table(
        f"Seconds: medians of {REAL_RUNS} runs over TCP, and of {RECORDINGS} recordings and their predictions",
        ["Program", "Shared memory", "Predicted for TCP", "TCP", "TCP's range", "Error", "Target"],
    )
    for name, (program, trial) in programs.items():
        quickest = min(real_seconds(bench, program(trial)) for _ in range(2))
        command = program(math.ceil(trial * 1.25 * LEAST_SECONDS / quickest))
        # They take turns, as a shared machine's speed drifts.
        reals, predictions = [], []
        for turn in range(REAL_RUNS):
            reals.append(real_seconds(bench, command))
            if turn % (REAL_RUNS // RECORDINGS) == 1:
                predictions.append(predict(bench, command))
        recorded, predicted = (median(column) for column in zip(*predictions, strict=True))
        error = predicted / median(reals) - 1
        verdict = table.judge(f"{MOST_ERROR:.0%}", abs(error) <= MOST_ERROR and min(reals) >= LEAST_SECONDS)
        figures = [f"{seconds:.2f}" for seconds in [recorded, predicted, median(reals)]]
        table.add(name, *figures, f"{min(reals):.2f} to {max(reals):.2f}", f"{error:+.1%}", verdict)
    return table
