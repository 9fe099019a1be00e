"""What sampling costs, and how its profile compares with perf's."""

import json
import re
import shutil
import subprocess
import time
from collections import Counter
from collections.abc import Sequence
from os import environ
from pathlib import Path
from statistics import median

from bench import molecules
from bench.diagnosis import build
from bench.jobs import ENVIRONMENT, WORKLOADS, Bench, execute
from bench.table import Table

MPIRUN = ["mpirun.openmpi", "--bind-to", "core", "-n", "2"]
# perf samples the time in MPI too, and a profile of rankscope's does not.
OF_MPI = re.compile(r"libmpi|libopen-(pal|rte)|mca_|librankscope|libevent|libpmix")
# The time that sampling takes from a rank is measured at this many times the rate, to lift it above the noise.
AMPLIFIED = 10


def processor_seconds(process: Path) -> float:
    return sum(int(task.read_text().split()[0]) for task in process.glob("task/*/schedstat")) / 1e9


def processes_of(run: Path) -> tuple[list[Path], list[Path]]:
    """The folders in /proc of a job's ranks, and of their flush daemons."""
    ranks, daemons = [], []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if f"RANKSCOPE_RUN={run}\0".encode() in (process / "environ").read_bytes():
                words = (process / "cmdline").read_text().split("\0")
                ranks += [process] * (words[0] == "lmp")
                daemons += [process] * (str(run) in words and "run" not in words)
        except OSError:
            continue
    return ranks, daemons


def watch(bench: Bench, rate: int) -> tuple[float, float, float]:
    """Over a stretch of LAMMPS: the daemons' processor time as a share of the ranks', and the MiB that one daemon has to
    itself. Then the MiB of samples for a rank-hour."""
    run = bench.folder / "watched"
    command = [
        bench.rankscope,
        "run",
        "-o",
        run,
        "--sample-rate",
        str(rate),
        "--",
        *MPIRUN,
        *molecules.lammps(balanced=True),
        "-var",
        "steps",
        "1500",
    ]
    with subprocess.Popen(command, env=environ | ENVIRONMENT, stderr=subprocess.DEVNULL) as job:
        while len((found := processes_of(run))[1]) < 2:
            if job.poll() is not None:
                raise SystemExit("bench: LAMMPS ended before its flush daemons were found")
            time.sleep(0.05)
        before = [sum(map(processor_seconds, some)) for some in found]
        time.sleep(2)
        ranks, daemons = (
            sum(map(processor_seconds, some)) - earlier for some, earlier in zip(found, before, strict=True)
        )
        private = re.findall(
            r"^(?:Pss_Anon|Pss_Shmem):\s+(\d+)", (found[1][0] / "smaps_rollup").read_text(), re.MULTILINE
        )
    duration = json.loads(execute([bench.rankscope, "report", run, "--json"], bench.folder))["duration_s"]
    size = sum(file.stat().st_size for file in run.glob("*.samples.rsc"))
    shutil.rmtree(run)
    return daemons / ranks, sum(map(int, private)) / 1024, size / 2 / duration * 3600 / 2**20


def interrupted_share(bench: Bench, rate: int) -> float:
    """The share of a rank's time that interruptions take, the kernel's copying of stacks and the daemon's turns included."""
    command: list[str | Path] = [
        bench.rankscope,
        "run",
        "--force",
        "-o",
        "gaps-run",
        "--sample-rate",
        str(rate),
        "--",
        *MPIRUN,
    ]
    return median(map(float, execute([*command, bench.build("gaps.c")], bench.folder).split()))


def cost(bench: Bench) -> Table:
    table = Table(
        f"What sampling adds at the default rate, median of {bench.rounds}",
        ["Measure", "Without", "With", "Added", "Target"],
    )
    rounds = [
        [(*watch(bench, rate), interrupted_share(bench, AMPLIFIED * rate)) for rate in (0, 97)]
        for _ in range(bench.rounds)
    ]
    without, sampled = (
        [median(each[side][figure] for each in rounds) for figure in range(4)] for side in (0, 1)
    )
    sampled[3] = without[3] + (sampled[3] - without[3]) / AMPLIFIED
    added = [after - before for before, after in zip(without, sampled, strict=True)]
    for name, figure in [
        ("Daemons' processor time beside LAMMPS", 0),
        ("All time taken from a busy rank", 3),
    ]:
        verdict = table.judge("1%", added[figure] < 0.01)
        table.add(name, f"{without[figure]:.2%}", f"{sampled[figure]:.2%}", f"{added[figure]:+.2%}", verdict)
    ring = 0.25
    table.add(
        "MiB for a host with 128 ranks",
        f"{128 * without[1]:.0f}",
        f"{128 * (sampled[1] + ring):.0f}",
        f"{128 * (added[1] + ring):+.0f}",
        "",
    )
    table.add("MiB of samples for a rank-hour, at first", "0", f"{sampled[2]:.1f}", "", "")
    return table


def perf_shares(bench: Bench, command: Sequence[str | Path]) -> Counter[str]:
    """Records one job with both tools. perf's samples count from the end of `MPI_Init`, as ours do."""
    recorder: list[str | Path] = [bench.rankscope, "run", "--force", "-o", "profiled", "--", *MPIRUN]
    perf = 'exec perf record -q -e cpu-clock -F 997 -N -o "perf.$OMPI_COMM_WORLD_RANK" -- "$@"'
    execute([*recorder, "sh", "-c", perf, "sh", *command], bench.folder)
    counts = Counter[str]()
    for rank in range(2):
        script = execute(["perf", "script", "-i", f"perf.{rank}", "-F", "ip,sym,dso"], bench.folder)
        samples = [
            found.groups()
            for line in script.splitlines()
            if (found := re.match(r"\s*\w+ (.*) \((.*)\)$", line))
        ]
        counts.update(
            comparable(symbol, module)
            for symbol, module in samples
            if not OF_MPI.search(module) and "kernel." not in module
        )
    return counts


def comparable(function: str, module: str) -> str:
    """A name that both tools agree on. perf does not tell functions without symbols apart, so their module stands for them."""
    if function == "[unknown]" or "+0x" in function:
        return Path(module).name
    return re.sub(r"^__(\w+)_MOD_", r"\1::", re.sub(r"[<(@.].*", "", function)).lstrip("_")


def accuracy(bench: Bench) -> Table:
    columns = ["Program", "Function", "perf", "rankscope", "Difference", "Target"]
    table = Table(
        "The five hottest functions' shares of the time outside MPI, by both tools in one run", columns
    )
    programs: dict[str, Sequence[str | Path]] = {
        "LAMMPS": [*molecules.lammps(balanced=True), "-var", "steps", "3000"],
        "GROMACS": [*molecules.gromacs(bench, 0), "-nsteps", "1200"],
        "Fortran": [build(bench, "mpifort.openmpi", WORKLOADS / "kernels.f90", "-fno-inline")],
    }
    for name, command in programs.items():
        theirs = perf_shares(bench, command)
        report = json.loads(execute([bench.rankscope, "report", "profiled", "--json"], bench.folder))
        ours = Counter[str]()
        for row in report["profile"]:
            ours[comparable(row["function"], row["module"])] += row["self_s"]
        for function, count in theirs.most_common(5):
            shares = 100 * count / theirs.total(), 100 * ours[function] / ours.total()
            verdict = table.judge("3 points", abs(shares[1] - shares[0]) <= 3)
            table.add(
                name,
                f"`{function[:44]}`",
                *(f"{share:.1f}%" for share in shares),
                f"{shares[1] - shares[0]:+.1f}",
                verdict,
            )
        whole = report["sampling"]["whole_stacks"] / report["sampling"]["samples"]
        table.add(
            name,
            "stacks that reach their thread's entry",
            "",
            f"{whole:.1%}",
            "",
            table.judge("99%", whole >= 0.99),
        )
    return table
