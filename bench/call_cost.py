"""The time that recording adds to one call."""

from pathlib import Path
from statistics import median

from bench.jobs import Bench, Tool
from bench.table import Table, fraction

CALLS = 1_000_000
# The most that a call may cost, as a fraction of what EZTrace adds. A failed poll may cost one clock read.
TARGETS = {"null send": 8, "halo": 6, "put": 5, "null send, Fortran": 8}


def cases(bench: Bench) -> list[tuple[str, list[str | Path]]]:
    """Each with its name and its command."""
    c, fortran = bench.build("callcost.c"), bench.build("null_send.f90")
    return [
        ("null send", [c, "null", str(CALLS)]),
        ("halo", [c, "halo", str(CALLS // 5)]),
        ("put", [c, "put", str(CALLS // 2)]),
        ("test", [c, "test", str(CALLS)]),
        ("null send, Fortran", [fortran, str(CALLS)]),
        ("ping-pong", [c, "pingpong", str(CALLS // 2)]),
        ("allreduce", [c, "allreduce", str(CALLS // 2)]),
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
    for name, command in cases(bench):
        # The tools take turns, so that a slow spell of the machine falls on all of them.
        rounds = [
            {tool: bench.run_workload(tool, command).figure("ns") for tool in Tool}
            for _ in range(bench.rounds)
        ]
        time = {tool: median(times[tool] for times in rounds) for tool in Tool}
        bare = time[Tool.BARE]
        ours, theirs = time[Tool.RANKSCOPE] - bare, time[Tool.EZTRACE] - bare
        verdict = "none"
        if name in TARGETS:
            verdict = table.judge(f"1/{TARGETS[name]}", ours * TARGETS[name] <= theirs)
        elif name == "test":
            verdict = table.judge(f"{floor / 2:.0f} ns", ours <= floor / 2)
        table.add(name, f"{bare:.0f}", f"{ours:.0f}", f"{theirs:.0f}", fraction(ours, theirs), verdict)
    return table
