"""The bytes on disk after recording real applications."""

from pathlib import Path

from bench.jobs import Bench, Tool
from bench.table import Table, fraction

# Name, ranks, command, input files, and how many times smaller than EZTrace's the run must be.
APPLICATIONS = [
    (
        "LAMMPS melt",
        2,
        ["lmp", "-in", "in.melt"],
        {"in.melt": Path("/usr/share/lammps/examples/melt/in.melt")},
        5,
    ),
    ("HPC Challenge", 4, ["hpcc"], {"hpccinf.txt": Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")}, 50),
]


def measure(bench: Bench) -> Table:
    table = Table(
        "Bytes in the whole folder", ["Program", "Ranks", "Calls", "rankscope", "EZTrace", "Ratio", "Target"]
    )
    for name, ranks, command, files, target in APPLICATIONS:
        recorded = bench.run(Tool.RANKSCOPE, ranks, command, files)
        ours, theirs = recorded.trace_bytes, bench.run(Tool.EZTRACE, ranks, command, files).trace_bytes
        verdict = table.judge(f"1/{target}", ours * target <= theirs)
        table.add(
            name,
            str(ranks),
            f"{recorded.calls:,}",
            f"{ours:,}",
            f"{theirs:,}",
            fraction(ours, theirs),
            verdict,
        )
    return table
