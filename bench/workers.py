"""The analysis as an MPI job: what a second core gains, and how the largest of many workers shrinks."""

import shutil
from pathlib import Path
from statistics import median

from bench.analysis import timed
from bench.jobs import CORES, Bench
from bench.table import Table
from bench.viewing import generate

RANKS, CALLS, MANY = 4096, 20_000_000, 16
SPEEDUP, LESS_TIME, LESS_MEMORY = 1.7, 10, 6


def analyse(bench: Bench, run: Path, workers: int) -> tuple[float, float, float, str]:
    """The whole command's seconds, the most processor seconds and MiB of any worker, and the report."""
    usage = bench.folder / f"usage-{workers}"
    placement = "--bind-to core" if workers <= CORES else "--bind-to none --oversubscribe"
    launcher = f"mpirun.openmpi --use-hwthread-cpus {placement} -n {workers}".split()
    measured: list[str | Path] = ["/usr/bin/time", "--append", "--format=%U %S %M", "--output", usage]
    command: list[str | Path] = ["env", "RAYON_NUM_THREADS=1", bench.rankscope, "report", run, "--json"]
    took = timed([*command, "--", *launcher, *measured], bench.folder)
    rows = [list(map(float, line.split())) for line in usage.read_text().splitlines()]
    usage.unlink()
    return took.seconds, max(row[0] + row[1] for row in rows), max(row[2] for row in rows) / 1024, took.stdout


def measure(bench: Bench) -> Table:
    run = bench.folder / "large"
    generate(run, RANKS, CALLS)
    rounds = min(bench.rounds, 3)
    turns = [[analyse(bench, run, workers) for workers in (1, 2, MANY)] for _ in range(rounds)]
    shutil.rmtree(run)
    one, two, many = (
        [median(figures) for figures in zip(*(each[:3] for each in results), strict=True)]
        for results in zip(*turns, strict=True)
    )
    if len({result[3] for turn in turns for result in turn}) != 1:
        raise SystemExit("bench: the workers' reports differ")
    table = Table(
        f"{CALLS:,} calls over {RANKS:,} ranks, with one thread a process, median of {rounds}",
        ["Measure", "One worker", "More", "Ratio", "Target"],
    )
    for name, before, after, wanted in [
        ("seconds of the whole command, 2 workers", one[0], two[0], SPEEDUP),
        (f"processor seconds of the largest of {MANY}", one[1], many[1], LESS_TIME),
        (f"peak MiB of the largest of {MANY}", one[2], many[2], LESS_MEMORY),
    ]:
        verdict = table.judge(str(wanted), before >= wanted * after)
        table.add(name, f"{before:.1f}", f"{after:.1f}", f"{before / after:.1f}", verdict)
    return table
