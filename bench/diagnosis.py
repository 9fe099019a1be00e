"""Slow programs beside their fixes: whether the first finding names the cause, and whether its saving is real."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from bench import molecules
from bench.jobs import WORKLOADS, Bench, execute
from bench.table import Table

PROGRAMS = WORKLOADS.parent.parent / "tests/programs"
MPIS = {"Open MPI": "openmpi", "MPICH": "mpich"}
MOST_ROUNDS = 3
TOLERANCE = 0.15

# A case of planted_causes.c, the kind of its finding, and the function that this must name.
C_CASES = [
    ("steady", "imbalance", "radiate"),
    ("two_sites", "imbalance", "radiate"),
    ("turns", "imbalance", "radiate"),
    ("tests", "imbalance", "radiate"),
    ("naps", "imbalance", "radiate"),
    ("local_call", "imbalance", "radiate"),
    ("late_root", "imbalance", "radiate"),
    ("late_leaf", "imbalance", "radiate"),
    ("late_receiver", "imbalance", "radiate"),
    ("two_callers", "imbalance", "radiate"),
    ("final_callback", "imbalance", ""),
    ("stall", "stall", "radiate"),
    ("chain", "waiting_chain", "radiate"),
    ("held_lock", "lock_contention", "radiate"),
    ("counter", "late_progress", "radiate"),
    ("one_sleeps", "blocked", "nap"),
    ("all_write", "file_io", "checkpoint"),
    ("one_writes", "file_io", "checkpoint"),
    ("tiny_messages", "tiny_messages", ""),
    ("tiny_sums", "tiny_messages", ""),
]

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Pair:
    name: str
    mpi: str
    slow: Command
    fixed: Command
    kind: str
    culprit: str = ""
    ranks: int = 2


def build(bench: Bench, compiler: str, source: Path, *flags: str) -> Path:
    program = bench.folder / f"{source.name}.{compiler}"
    execute([compiler, "-O2", "-g", *flags, "-o", program, source], bench.folder)
    return program


def pairs(bench: Bench) -> Iterator[Pair]:
    one_core = ["taskset", "-c", "0"]
    for mpi, suffix in MPIS.items():
        c = build(bench, f"mpicc.{suffix}", PROGRAMS / "planted_causes.c", "-fopenmp")
        for case, kind, culprit in C_CASES:
            yield Pair(f"C, {case}", mpi, [c, case], [c, case, "fixed"], kind, culprit)
        yield Pair("C, two ranks on a core", mpi, [*one_core, c, "even"], [c, "even"], "shared_core")
        threads, serial = (list[str | Path]([c, case]) for case in ("even_threads", "serial_section"))
        yield Pair("C, two threads on a core", mpi, [*one_core, *threads], threads, "shared_core", ranks=1)
        yield Pair("C, serial_section", mpi, serial, [*serial, "fixed"], "idle_threads", "radiate", ranks=1)
        fortran = build(bench, f"mpifort.{suffix}", WORKLOADS / "planted.f90")
        for case in ("steady", "two_sites", "turns"):
            yield Pair(
                f"Fortran, {case}", mpi, [fortran, case], [fortran, case, "fixed"], "imbalance", "radiate"
            )
    for case, kind, culprit in [
        ("steady", "imbalance", "radiate"),
        ("naps", "imbalance", "radiate"),
        ("all_sleep", "blocked", "nap"),
    ]:
        script: Command = ["/usr/bin/python3", WORKLOADS / "planted.py", case]
        yield Pair(f"Python, {case}", "Open MPI", script, [*script, "fixed"], kind, culprit)
    lammps = [molecules.lammps(balanced=balanced) for balanced in (False, True)]
    yield Pair(
        "LAMMPS without `balance`", "Open MPI", lammps[0], lammps[1], "imbalance", "PairLJCut::compute"
    )
    yield Pair(
        "GROMACS with `-npme 1`",
        "Open MPI",
        molecules.gromacs(bench, 1),
        molecules.gromacs(bench, 0),
        "imbalance",
    )


def healthy(bench: Bench) -> Iterator[tuple[str, str, int, Command]]:
    for mpi, suffix in MPIS.items():
        c, fortran = (
            bench.folder / f"{source}.{suffix}"
            for source in ("planted_causes.c.mpicc", "planted.f90.mpifort")
        )
        yield from ((f"C, {case}", mpi, 2, [c, case]) for case in ("even", "overlap"))
        yield from ((f"C, {case}, fixed", mpi, 2, [c, case, "fixed"]) for case in ("naps", "late_root"))
        yield "C, even_threads", mpi, 1, [c, "even_threads"]
        yield "Fortran, even", mpi, 2, [fortran, "even"]
    yield "Python, even", "Open MPI", 2, ["/usr/bin/python3", WORKLOADS / "planted.py", "even"]


def report(bench: Bench, mpi: str, ranks: int, command: Command) -> dict[str, Any]:
    binding = "core" if ranks > 1 else "none"
    launcher = [f"mpirun.{MPIS[mpi]}", "--bind-to", binding, "-n", str(ranks)]
    with tempfile.TemporaryDirectory(dir=bench.folder) as name:
        execute([bench.rankscope, "run", "-o", "run", "--", *launcher, *command], Path(name))
        parsed: dict[str, Any] = json.loads(execute([bench.rankscope, "report", "run", "--json"], Path(name)))
    return parsed


def measure(bench: Bench) -> Table:
    rounds = min(bench.rounds, MOST_ROUNDS)
    columns = ["Program", "MPI", "First finding", "Right", "Its saving, s", "Measured, s", "Error"]
    table = Table(f"The first finding of each program, in the median of {rounds} runs", columns)
    results = []
    for pair in pairs(bench):
        runs = [
            [report(bench, pair.mpi, pair.ranks, command) for command in (pair.slow, pair.fixed)]
            for _ in range(rounds)
        ]
        slow = sorted((run[0] for run in runs), key=lambda each: each["duration_s"])[rounds // 2]
        saved = slow["duration_s"] - median(run[1]["duration_s"] for run in runs)
        first: dict[str, Any] = next(iter(slow["findings"]), {"kind": "none", "culprit": None, "saving_s": 0})
        culprit = (first["culprit"] or {}).get("function", "")
        is_right, error = (
            first["kind"] == pair.kind and culprit.endswith(pair.culprit),
            first["saving_s"] / saved - 1,
        )
        results.append((is_right, abs(error) <= TOLERANCE))
        named = f"{first['kind']}, `{culprit.split('::', 1)[-1][:30]}`" if culprit else first["kind"]
        table.add(
            pair.name,
            pair.mpi,
            named,
            "yes" if is_right else "NO",
            f"{first['saving_s']:.2f}",
            f"{saved:.2f}",
            f"{error:+.0%}",
        )
    alarms = []
    for name, mpi, ranks, command in healthy(bench):
        reports = sorted(
            (report(bench, mpi, ranks, command) for _ in range(rounds)), key=lambda each: each["duration_s"]
        )
        kinds = ", ".join(finding["kind"] for finding in reports[rounds // 2]["findings"])
        alarms.append(bool(kinds))
        table.add(f"Healthy: {name}", mpi, kinds or "none", "NO" if kinds else "yes", "", "", "")
    right, close = (sum(column) for column in zip(*results, strict=True))
    for name, count, whole, target in [
        ("Right cause", right, len(results), 95),
        (f"Saving within {TOLERANCE:.0%}", close, len(results), 90),
        ("Healthy without a finding", alarms.count(False), len(alarms), 100),
    ]:
        table.add(
            f"**{name}**",
            "",
            f"{count} of {whole}",
            table.judge(f"{target}%", 100 * count >= target * whole),
            "",
            "",
            "",
        )
    return table
