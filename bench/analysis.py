"""The speed and memory of the full analysis, against `otf2-print` merely reading EZTrace's trace."""

import json
import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from bench.jobs import PATIENCE_SECONDS, Bench, execute
from bench.table import Table

MILLION = 1_000_000
# The cases of callcost.c, the calls of both ranks in one iteration, and the calls to record.
CASES = [
    ("halo", 10, 100 * MILLION),
    ("halo", 10, 10 * MILLION),
    ("pingpong", 4, 10 * MILLION),
    ("allreduce", 2, 10 * MILLION),
]
# EZTrace's trace takes about 50 bytes a call, and its reading time is linear in them.
PEER_CALLS = 10 * MILLION
TIMES_PEER, MOST_MIB = 3, 1024
# How much slower a call of the longest run may be than one of the same case at a tenth of the length.
LINEARITY = 1.25
MPIRUN = ["mpirun.openmpi", "--use-hwthread-cpus", "--bind-to", "core", "-n", "2"]


@dataclass(frozen=True)
class Timed:
    seconds: float
    processor_seconds: float
    peak_mib: float
    stdout: str


def timed(command: list[str | Path], folder: Path, patience: int = PATIENCE_SECONDS) -> Timed:
    usage, start = folder / "usage", time.perf_counter()
    stdout = execute(["/usr/bin/time", "--format=%U %S %M", "--output", usage, *command], folder, patience)
    seconds, (user, system, peak_kib) = time.perf_counter() - start, map(float, usage.read_text().split())
    return Timed(seconds, user + system, peak_kib / 1024, stdout)


def measure(bench: Bench) -> Table:
    program, rounds = bench.build("callcost.c"), min(bench.rounds, 3)
    table = Table(
        f"Million calls a second, median of {rounds}",
        ["Case", "Million calls", "rankscope report", "otf2-print", "Ratio", "Peak MiB", "Target"],
    )
    rates = []
    for case, calls_per_iteration, calls in CASES:
        ours, theirs = bench.folder / "run", bench.folder / "eztrace"
        theirs.mkdir()
        record: list[str | Path] = [bench.rankscope, "run", "--budget", "4GiB", "-o", ours, "--"]
        execute([*record, *MPIRUN, program, case, str(calls // calls_per_iteration)], bench.folder)
        trace: list[str | Path] = ["eztrace", "-t", "openmpi", "-o", theirs]
        execute([*MPIRUN, *trace, program, case, str(PEER_CALLS // calls_per_iteration)], bench.folder)
        [anchor] = theirs.rglob("*.otf2")

        reports, reads = [], []
        for _ in range(rounds):
            reports.append(timed([bench.rankscope, "report", ours, "--json"], bench.folder))
            reads.append(timed(["otf2-print", "--silent", anchor], bench.folder))
        shutil.rmtree(ours)
        shutil.rmtree(theirs)
        report = json.loads(reports[0].stdout)
        coverage = report["coverage"]
        if coverage["events"] < calls or coverage["not_covered"] or report["unmatched"] != 0:
            raise SystemExit(f"bench: the analysis of {case} did not cover and match every call")

        rate = calls / MILLION / median(each.seconds for each in reports)
        peer_rate = PEER_CALLS / MILLION / median(each.seconds for each in reads)
        peak = max(each.peak_mib for each in reports)
        verdict = table.judge(
            f"{TIMES_PEER}, {MOST_MIB} MiB", rate >= TIMES_PEER * peer_rate and peak < MOST_MIB
        )
        figures = [f"{rate:.1f}", f"{peer_rate:.1f}", f"{rate / peer_rate:.1f}", f"{peak:.0f}"]
        table.add(case, str(calls // MILLION), *figures, verdict)
        rates.append(rate)
    slowdown = rates[1] / rates[0]
    verdict = table.judge(f"at most {LINEARITY}", slowdown <= LINEARITY)
    table.add("halo, time a call", "100 against 10", "", "", f"{slowdown:.2f}", "", verdict)
    return table
