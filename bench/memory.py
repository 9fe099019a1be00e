"""The peak resident memory that recording adds to a rank, and whether it grows with the run."""

from bench.jobs import Bench, Tool
from bench.table import Table

LIMIT_MIB = 16
# What still counts as the same.
GROWTH_MIB = 1

# Name, case of callcost.c, and iterations of the shorter run.
CASES = [
    ("halo", "halo", 200_000),
    ("a new tag on every message", "tags", 200_000),
    ("a new size and tag on every message", "sizes", 20_000),
]


def measure(bench: Bench) -> Table:
    table = Table(
        "MiB added to a rank's peak resident memory",
        ["Case", "Calls", "rankscope", "after 10 times the calls", "EZTrace", "after 10 times", "Target"],
    )
    for name, case, iterations in CASES:
        calls, ours, theirs = added(bench, case, iterations)
        _, ours_later, theirs_later = added(bench, case, 10 * iterations)
        met = max(ours, ours_later) <= LIMIT_MIB and ours_later - ours <= GROWTH_MIB
        cells = (f"{mib:.1f}" for mib in (ours, ours_later, theirs, theirs_later))
        table.add(
            name, f"{calls:,.0f}", *cells, table.judge(f"{LIMIT_MIB}, growing by at most {GROWTH_MIB}", met)
        )
    return table


def added(bench: Bench, case: str, iterations: int) -> tuple[float, float, float]:
    """A rank's calls, and the MiB that rankscope and EZTrace add to it."""
    outcomes = {
        tool: bench.run_workload(tool, [bench.build("callcost.c"), case, str(iterations)]) for tool in Tool
    }
    peak = {tool: outcome.figure("peak_kib") / 1024 for tool, outcome in outcomes.items()}
    bare = peak[Tool.BARE]
    return outcomes[Tool.BARE].figure("calls"), peak[Tool.RANKSCOPE] - bare, peak[Tool.EZTRACE] - bare
