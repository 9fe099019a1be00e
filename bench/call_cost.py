"""The time that recording adds to one call."""

from pathlib import Path
from statistics import median

from bench.jobs import Bench, Tool
from bench.table import Table, fraction

CALLS = 1_000_000
# Fractions of what EZTrace adds. The smaller is close to the cost of two clock reads.
TARGETS = [5, 8]


def cases(bench: Bench) -> list[tuple[str, list[str | Path], bool]]:
    """Each with its name, its command and whether it has a target."""
    c, fortran = bench.build("callcost.c"), bench.build("null_send.f90")
    return [
        ("null send", [c, "null", str(CALLS)], True),
        ("halo", [c, "halo", str(CALLS // 5)], True),
        ("put", [c, "put", str(CALLS // 2)], True),
        ("test", [c, "test", str(CALLS)], True),
        ("null send, Fortran", [fortran, str(CALLS)], True),
        ("ping-pong", [c, "pingpong", str(CALLS // 2)], False),
        ("allreduce", [c, "allreduce", str(CALLS // 2)], False),
    ]


def measure(bench: Bench) -> Table:
    c = bench.build("callcost.c")
    floor = median(
        bench.run(Tool.BARE, 2, [c, "clock", str(CALLS)]).figure("ns") for _ in range(bench.rounds)
    )
    table = Table(
        f"Nanoseconds a call, median of {bench.rounds}; the two clock reads alone take {floor:.0f}",
        ["Case", "Bare", "rankscope adds", "EZTrace adds", "Ratio", "Target"],
    )
    for name, command, has_target in cases(bench):
        # The tools take turns, so that a slow spell of the machine falls on all of them.
        rounds = [
            {tool: bench.run_workload(tool, command).figure("ns") for tool in Tool}
            for _ in range(bench.rounds)
        ]
        time = {tool: median(times[tool] for times in rounds) for tool in Tool}
        bare = time[Tool.BARE]
        ours, theirs = time[Tool.RANKSCOPE] - bare, time[Tool.EZTRACE] - bare
        verdicts = (table.judge(f"1/{target}", ours * target <= theirs) for target in TARGETS)
        verdict = "; ".join(verdicts) if has_target else "none"
        table.add(name, f"{bare:.0f}", f"{ours:.0f}", f"{theirs:.0f}", fraction(ours, theirs), verdict)
    return table
