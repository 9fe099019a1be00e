"""The simulator's speed beside smpirun's, its largest jobs, and its accuracy on LAMMPS."""

import json
import os
import re
import statistics
import subprocess
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from bench.jobs import WORKLOADS, Bench, Outcome, execute
from bench.replay import PLATFORM
from bench.table import Table

SETTINGS = ["--cfg=smpi/simulate-computation:no", "--cfg=smpi/coll-selector:default"]
MELT = Path("/usr/share/lammps/examples/melt/in.melt")

# Name, workload, ranks, arguments, and how many times smpirun's speed is wanted.
RACES = [
    ("stencil, 1,000 steps", "stencil", 16, "1000 1024 1", 3),
    ("stencil, 5 steps", "stencil", 1024, "5 1024 1", 10),
    ("alltoall of 1 KiB, once", "alltoall", 256, "1 128", 20),
]
# The largest simulation: its ranks, and the arguments of the stencil.
MOST_RANKS, LARGEST_STENCIL = 16384, ["5", "1024", "1"]
SLOW_SECONDS = 10
MOST_ERROR = 0.02
MOST_SECONDS, MOST_MIB = 60, 8192
MOST_LAMMPS_ERROR = 0.15

# What there is much of, its name in `growth.c`, and the smaller count.
GROWTHS = [
    ("requests, MPI_Waitany", "waitany", 20_000),
    ("requests, MPI_Testany", "testany", 20_000),
    ("requests, MPI_Waitsome", "waitsome", 20_000),
    ("requests, MPI_Testsome", "testsome", 20_000),
    ("requests, MPI_Testall", "testall", 20_000),
    ("sends and receives, MPI_Waitany", "exchange", 10_000),
    ("unexpected messages", "sends", 20_000),
    ("gets and accumulates in one epoch", "accesses", 10_000),
    ("communicators", "communicators", 10_000),
    ("threads, one after another", "short-threads", 1_000),
    ("threads, all in MPI at once", "threads", 300),
]
MOST_GROWTH = 12


def platform(bench: Bench, ranks: int) -> Path:
    path = bench.folder / f"cluster-{ranks}.xml"
    path.write_text(PLATFORM.format(last=ranks - 1))
    return path


def simulation(bench: Bench, ranks: int, machine: Sequence[str | Path]) -> list[str | Path]:
    return [bench.rankscope, "simulate", "-o", "simulated", "--force", "-n", str(ranks), *machine, "--"]


def timed(bench: Bench, command: Sequence[str | Path]) -> tuple[float, Outcome]:
    """The seconds of a whole command, whose workload must have found its results right."""
    began = time.monotonic()
    outcome = Outcome(execute(command, bench.folder), 0, 0)
    took = time.monotonic() - began
    if outcome.figure("ok") != 1:
        raise SystemExit(f"bench: wrong results from {' '.join(map(str, command))}")
    return took, outcome


def race(bench: Bench, command: Sequence[str | Path]) -> tuple[float, float]:
    """The median of the real seconds, and the simulated ones. A slow command runs once."""
    first, outcome = timed(bench, command)
    others = [timed(bench, command)[0] for _ in range(bench.rounds - 1) if first < SLOW_SECONDS]
    return statistics.median([first, *others]), outcome.figure("simtime")


def speed(bench: Bench) -> Table:
    table = Table(
        "Seconds to simulate a program",
        ["Case", "Ranks", "rankscope", "smpirun", "Ratio", "Target", "Simulated time differs by"],
    )
    for name, workload, ranks, arguments, wanted in RACES:
        for_smpi, cluster = bench.folder / f"{workload}-smpi", platform(bench, ranks)
        execute(["smpicc", "-O2", "-g", "-o", for_smpi, WORKLOADS / f"{workload}.c"], bench.folder)
        commands: list[list[str | Path]] = [
            [*simulation(bench, ranks, ["--platform", cluster, *SETTINGS]), bench.build(f"{workload}.c")],
            ["smpirun", "-np", str(ranks), "-platform", cluster, *SETTINGS, for_smpi],
        ]
        (ours, our_time), (theirs, their_time) = (race(bench, [*it, *arguments.split()]) for it in commands)
        error = abs(our_time / their_time - 1)
        table.add(
            name,
            f"{ranks:,}",
            f"{ours:.2f}",
            f"{theirs:.2f}",
            f"{theirs / ours:.1f}",
            table.judge(str(wanted), theirs >= wanted * ours),
            f"{error:.3%}, " + table.judge(f"at most {MOST_ERROR:.0%}", error <= MOST_ERROR),
        )
    return table


def taken_mib() -> float:
    """What all processes hold, with the kernel's tables for them. A sum over the ranks would miss those."""
    kib = dict(re.findall(r"(\w+): +(\d+) kB", Path("/proc/meminfo").read_text()))
    return (
        sum(int(kib[it]) for it in ("AnonPages", "Shmem", "PageTables", "KernelStack", "SUnreclaim")) / 1024
    )


def scale(bench: Bench) -> Table:
    table = Table("The largest simulations", ["Case", "Ranks", "Seconds", "Peak MiB", "Target"])
    folded = bench.folder / "folded"
    execute([bench.rankscope, "cc", "--simulated", "-O2", "-o", folded, WORKLOADS / "folded.c"], bench.folder)
    cases: list[tuple[str, int, list[str | Path], bool]] = [
        ("stencil, 5 steps", MOST_RANKS, [bench.build("stencil.c"), *LARGEST_STENCIL], True),
        ("4 GiB of shared allocation each", 64, [folded, "4096"], False),
    ]
    for name, ranks, program, is_timed in cases:
        machine: list[str | Path] = ["--platform", platform(bench, ranks), SETTINGS[0]]
        seconds, mib = with_peak(bench, [*simulation(bench, ranks, machine), *program])
        met = table.judge(f"{MOST_MIB:,} MiB", mib <= MOST_MIB)
        if is_timed:
            met += "; " + table.judge(f"{MOST_SECONDS} s", seconds <= MOST_SECONDS)
        table.add(name, f"{ranks:,}", f"{seconds:.1f}", f"{mib:,.0f}", met)
    return table


def with_peak(bench: Bench, command: Sequence[str | Path]) -> tuple[float, float]:
    readings, done = [taken_mib()], threading.Event()

    def watch() -> None:
        while not done.wait(0.02):
            readings.append(taken_mib())

    threading.Thread(target=watch, daemon=True).start()
    seconds, _ = timed(bench, command)
    done.set()
    return seconds, max(readings) - readings[0]


def cost(bench: Bench, command: Sequence[str | Path]) -> tuple[float, float]:
    """The processor's seconds for all processes of a command, and the MiB of the largest."""
    with subprocess.Popen(command, cwd=bench.folder, stdout=subprocess.PIPE, text=True) as process:
        printed = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0 or printed != "ok=1\n":
        raise SystemExit(f"bench: wrong results from {' '.join(map(str, command))}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def growth(bench: Bench) -> Table:
    table = Table(
        "What ten times as many cost a simulation of two ranks",
        ["Many", "Count", "Seconds", "Ten times as many", "Time", "Memory", "Target"],
    )
    machine = ["-q", "--latency", "2us", "--bandwidth", "10GBps"]
    command = [*simulation(bench, 2, machine), bench.build("growth.c")]
    for name, kind, count in GROWTHS:
        few, many = (
            min(cost(bench, [*command, kind, str(it)]) for _ in range(bench.rounds))
            for it in (count, 10 * count)
        )
        ratios = [large / small for small, large in zip(few, many, strict=True)]
        met = table.judge(f"{MOST_GROWTH} times", max(ratios) <= MOST_GROWTH)
        table.add(name, f"{count:,}", f"{few[0]:.2f}", f"{many[0]:.2f}", *(f"{it:.1f}" for it in ratios), met)
    return table


def accuracy(bench: Bench) -> Table:
    table = Table(
        "Seconds of LAMMPS on 2 ranks, from MPI_Init to MPI_Finalize",
        ["Case", "Real", "Simulated", "Error", "Target"],
    )
    here, run = bench.folder / "calibrated.xml", bench.folder / "simulated"
    mpirun = ["mpirun.openmpi", "--use-hwthread-cpus", "--bind-to", "core", "-n", "2"]
    execute([bench.rankscope, "calibrate", "-o", here, "--force", "--", *mpirun], bench.folder)
    lammps: list[str | Path] = ["lmp", "-in", MELT, "-log", "none"]

    def duration(launch: Sequence[str | Path]) -> float:
        execute([*launch, *lammps], bench.folder)
        return float(
            json.loads(execute([bench.rankscope, "report", run, "--json"], bench.folder))["duration_s"]
        )

    launches: list[Sequence[str | Path]] = [
        [bench.rankscope, "run", "-o", run, "--force", "--totals-only", "--", *mpirun],
        simulation(bench, 2, ["--platform", here]),
    ]
    rounds = [[duration(launch) for launch in launches] for _ in range(bench.rounds)]
    real, simulated = map(statistics.median, zip(*rounds, strict=True))
    error = simulated / real - 1
    met = table.judge(f"{MOST_LAMMPS_ERROR:.0%}", abs(error) <= MOST_LAMMPS_ERROR)
    table.add("melt", f"{real:.3f}", f"{simulated:.3f}", f"{error:+.1%}", met)
    return table
