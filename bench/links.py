"""Predictions from recordings over shared memory, against real runs on links with a known delay and bandwidth."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

from bench import molecules, predict
from bench.jobs import Bench, execute
from bench.table import Table

SLOW_HOSTS = Path(__file__).parent.parent / "tests/cluster/slow-hosts"
# Of each host's cable. A message passes two.
DELAY_MS, MEGABYTES_A_SECOND = 2, 5
MEDIAN_ERROR, WORST_ERROR, TOLERANCE_ERROR = 0.05, 0.10, 0.15
MPIRUN = ["mpirun.openmpi", "--oversubscribe", "--bind-to", "none", "--mca", "pml", "ob1"]
TCP = ["--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "eth0", "--mca", "mpi_preconnect_all", "1"]

Command = Sequence[str | Path]


def mpirun(ranks: int) -> list[str]:
    return [*MPIRUN, "--mca", "mpi_yield_when_idle", "1", "-n", str(ranks)]


def hostfile(bench: Bench, hosts: Sequence[int]) -> Path:
    path = bench.folder / "hosts"
    path.write_text("".join(f"host{host}\n" for host in hosts))
    return path


def on_links(
    bench: Bench, words: Command, hosts: Sequence[int], program: Command, delay: int = DELAY_MS
) -> None:
    """Runs `rankscope WORDS -- mpirun PROGRAM`. `hosts` has each rank's."""
    cluster: Command = [SLOW_HOSTS, str(max(hosts) + 1), str(delay), str(MEGABYTES_A_SECOND)]
    launcher: Command = [*mpirun(len(hosts)), *TCP, "--hostfile", hostfile(bench, hosts), "--map-by", "seq"]
    unset = ["env", "-u", "OMPI_MCA_oob_tcp_if_include"]
    execute([*unset, *cluster, bench.rankscope, *words, "--", *launcher, *program], bench.folder)


def calibrated(bench: Bench) -> Path:
    platform = bench.folder / "links.xml"
    if not platform.exists():
        on_links(bench, ["calibrate", "--seconds", "1", "--hosts", "4", "-o", platform], [0, 1], [])
    return platform


def real_seconds(bench: Bench, hosts: Sequence[int], program: Command, delay: int = DELAY_MS) -> float:
    on_links(
        bench, ["run", "--force", "--totals-only", "--sample-rate", "0", "-o", "real"], hosts, program, delay
    )
    return predict.duration(bench, bench.folder / "real")


def prediction(bench: Bench, hosts: Sequence[int], program: Command, *options: str) -> Any:
    platform = calibrated(bench)
    record: Command = [bench.rankscope, "run", "--force", "-o", "near", "--"]
    execute([*record, *mpirun(len(hosts)), *program], bench.folder)
    machine: Command = ["--platform", platform, "--hostfile", hostfile(bench, hosts)]
    return bench.json("replay", "near", *machine, "--force", "-o", "far", *options)


def cases(bench: Bench) -> list[tuple[str, list[int], Command]]:
    pingpong, stencil, alltoall, shapes = (
        bench.build(f"{name}.c") for name in ["pingpong", "stencil", "alltoall", "shapes"]
    )
    two, four = [0, 1], [0, 1, 2, 3]
    return [
        ("latency: ping-pong, 8 B", two, [pingpong, "200", "8"]),
        ("latency: stencil, 64 B halos", four, [stencil, "120", "8"]),
        ("bandwidth: ping-pong, 1 MB", two, [pingpong, "8", "1000000"]),
        ("bandwidth: stencil, 60 kB halos", two, [stencil, "60", "7500"]),
        ("bandwidth: stencil, 200 kB halos", two, [stencil, "30", "25000"]),
        ("contended: two ping-pongs of 1 MB on one link", two * 2, [pingpong, "5", "1000000"]),
        ("contended: all-to-all, 60 kB", four, [alltoall, "40", "7500"]),
        ("contended: all-to-all, 200 kB", four, [alltoall, "20", "25000"]),
        ("contended: three send 40 kB to one", four, [shapes, "farm", "80", "0", "40000"]),
        ("LAMMPS melt, 4,000 atoms", two, predict.lammps(bench, 10)(60)),
        ("GROMACS, 6,500 atoms of water", two, [*molecules.gromacs(bench, 0), "-nsteps", "20"]),
    ]


def accuracy(bench: Bench) -> Table:
    rounds = min(bench.rounds, 3)
    table = Table(
        f"Seconds on links of {2 * DELAY_MS} ms and {MEGABYTES_A_SECOND} MB/s, median of {rounds} real runs",
        ["Case", "Ranks", "Hosts", "Predicted", "Real", "Range of real", "Error", "Target"],
    )
    errors = []
    for name, hosts, program in cases(bench):
        predicted = prediction(bench, hosts, program)["duration_s"]
        reals = [real_seconds(bench, hosts, program) for _ in range(rounds)]
        error = predicted / median(reals) - 1
        errors.append(abs(error))
        figures = f"{predicted:.2f}", f"{median(reals):.2f}", f"{min(reals):.2f} to {max(reals):.2f}"
        verdict = table.judge(f"{WORST_ERROR:.0%}", abs(error) <= WORST_ERROR)
        table.add(name, str(len(hosts)), str(max(hosts) + 1), *figures, f"{error:+.1%}", verdict)
    verdict = table.judge(f"{MEDIAN_ERROR:.0%}", median(errors) <= MEDIAN_ERROR)
    table.add("**Median**", "", "", "", "", "", f"{median(errors):.1%}", verdict)
    return table


def tolerance(bench: Bench) -> Table:
    program: Command = [bench.build("shapes.c"), "solver", "20", "200000", "1000"]
    limits = prediction(bench, [0, 1], program, "--tolerance")["tolerance"]["limits"]
    predicted = 1000 * limits[-1]["added_latency_s"]
    # The added latency, and the seconds with it.
    points = [(2 * more, real_seconds(bench, [0, 1], program, DELAY_MS + more)) for more in range(6)]
    limit = 1.1 * points[0][1]
    (low, faster), (high, slower) = next(pair for pair in pairwise(points) if pair[1][1] >= limit)
    measured = low + (high - low) * (limit - faster) / (slower - faster)
    error = predicted / measured - 1
    table = Table(
        "Milliseconds of added latency that make it 10% slower",
        ["Program", "Predicted", "Measured", "Error", "Target"],
    )
    verdict = table.judge(f"{TOLERANCE_ERROR:.0%}", abs(error) <= TOLERANCE_ERROR)
    table.add(
        "halos behind work, then a sum", f"{predicted:.2f}", f"{measured:.2f}", f"{error:+.1%}", verdict
    )
    return table
