"""How often `diff --fail-above` trips on an identical binary, and on a planted slowdown."""

import subprocess
from pathlib import Path

from bench.jobs import WORKLOADS, Bench, execute
from bench.table import Table

COMPARISONS, RUNS = 20, 5
WORK = {"baseline": 1000, "identical": 1000, "slower": 1200}


def measure(bench: Bench) -> Table:
    # MPICH starts in a tenth of Open MPI's time.
    program = bench.folder / "fixed_work"
    execute(["mpicc.mpich", "-O2", "-o", program, WORKLOADS / "fixed_work.c"], bench.folder)
    trips = {"identical": 0, "slower": 0}
    for _ in range(COMPARISONS):
        runs: dict[str, list[Path]] = {side: [] for side in WORK}
        for side, work in WORK.items():
            for number in range(RUNS):
                runs[side].append(bench.folder / f"{side}-{number}")
                record: list[str | Path] = [bench.rankscope, "run", "--force", "-o", runs[side][-1], "--"]
                execute(
                    [*record, "mpirun.mpich", "-bind-to", "hwthread", "-n", "2", program, str(work)],
                    bench.folder,
                )
        for side in trips:
            gate: list[str | Path] = [
                bench.rankscope,
                "diff",
                *runs["baseline"],
                "--vs",
                *runs[side],
                "--fail-above",
                "5",
            ]
            status = subprocess.run(gate, capture_output=True, check=False).returncode
            if status not in (0, 1):
                raise SystemExit(f"bench: diff exited {status}")
            trips[side] += status
    table = Table(
        f"{COMPARISONS} comparisons of {RUNS} runs a side, with a limit of 5%", ["Change", "Trips", "Target"]
    )
    table.add("none", str(trips["identical"]), table.judge("at most 1", trips["identical"] <= 1))
    table.add("20% more work", str(trips["slower"]), table.judge("at least 19", trips["slower"] >= 19))
    return table
