"""How much longer real applications take when they are recorded."""

import re
from pathlib import Path
from statistics import median

from bench.jobs import Bench, Tool
from bench.run_size import APPLICATIONS
from bench.table import Table

TARGET_PERCENT = {"LAMMPS melt": 1, "HPC Challenge": 3}
TIMED = ["/usr/bin/time", "--format=seconds=%e", "--output=/dev/stdout"]


def measure(bench: Bench) -> Table:
    table = Table(
        f"Seconds from a rank's start to its end, median of {bench.rounds}",
        ["Program", "Bare", "Spread of bare", "Recorded", "Added", "Target"],
    )
    for name, _, command, files, _ in APPLICATIONS:
        inputs = {file: for_two_ranks(bench, original) for file, original in files.items()}
        times: dict[Tool, list[float]] = {Tool.BARE: [], Tool.RANKSCOPE: []}
        for _ in range(bench.rounds):
            for tool, seconds in times.items():
                seconds.append(bench.run(tool, 2, [*TIMED, *command], inputs).figure("seconds"))
        bare, recorded = median(times[Tool.BARE]), median(times[Tool.RANKSCOPE])
        spread, added = (max(times[Tool.BARE]) - min(times[Tool.BARE])) / bare, recorded / bare - 1
        verdict = table.judge(f"{TARGET_PERCENT[name]}%", added * 100 < TARGET_PERCENT[name])
        table.add(name, f"{bare:.2f}", f"{spread:.0%}", f"{recorded:.2f}", f"{added:+.1%}", verdict)
    return table


def for_two_ranks(bench: Bench, original: Path) -> Path:
    """Debian's example, with a grid of two ranks for HPC Challenge and ten times the steps for LAMMPS."""
    text = re.sub(r"^2( +Ps)", r"1\1", original.read_text(), flags=re.MULTILINE)
    changed = bench.folder / original.name
    changed.write_text(re.sub(r"^(run\s+250)", r"\g<1>0", text, flags=re.MULTILINE))
    return changed
