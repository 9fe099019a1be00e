"""Builds workloads and runs them on Open MPI: bare, or under one of the tools."""

import enum
import json
import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

WORKLOADS = Path(__file__).parent / "workloads"
CORES = len(os.sched_getaffinity(0))
OPEN_FILES = 1024
# Goes before a command, to hold it to the usual limit.
LIMITED = ["prlimit", f"--nofile={OPEN_FILES}"]
PATIENCE_SECONDS = 300
ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}


class Tool(enum.Enum):
    BARE = enum.auto()
    RANKSCOPE = enum.auto()
    EZTRACE = enum.auto()


@dataclass(frozen=True)
class Outcome:
    stdout: str
    trace_bytes: int
    # Of all ranks, as rankscope counted them; 0 under any other tool.
    calls: int

    def figure(self, name: str) -> float:
        """A figure that the workload printed as `name=value`."""
        figures = dict(word.split("=", 1) for word in self.stdout.split() if "=" in word)
        return float(figures[name])


@dataclass(frozen=True)
class Bench:
    rankscope: Path
    folder: Path
    rounds: int

    def build(self, source: str) -> Path:
        program = self.folder / Path(source).stem
        compiler = "mpifort.openmpi" if source.endswith(".f90") else "mpicc.openmpi"
        if not program.exists():
            execute([compiler, "-O2", "-g", "-o", program, WORKLOADS / source], self.folder)
        return program

    def run(
        self,
        tool: Tool,
        ranks: int,
        command: Sequence[str | Path],
        files: Mapping[str, Path] | None = None,
        counts: bool = True,
    ) -> Outcome:
        """Runs `command` in a new folder that holds `files`. Both tools have their default settings."""
        placement = ["--bind-to", "core"] if ranks <= CORES else ["--bind-to", "none", "--oversubscribe"]
        mpirun = ["mpirun.openmpi", "--use-hwthread-cpus", *placement, "-n", str(ranks)]
        with tempfile.TemporaryDirectory(dir=self.folder) as name:
            folder = Path(name)
            trace = folder / "trace"
            for file, original in (files or {}).items():
                (folder / file).symlink_to(original)
            launch: dict[Tool, Sequence[str | Path]] = {
                Tool.BARE: mpirun,
                Tool.RANKSCOPE: [self.rankscope, "run", "-o", trace, "--", *mpirun],
                Tool.EZTRACE: [*mpirun, "eztrace", "-t", "openmpi", "-o", trace],
            }
            if tool is Tool.EZTRACE:
                trace.mkdir()
            stdout = execute([*launch[tool], *command], folder)
            size = sum(file.stat().st_size for file in trace.rglob("*") if file.is_file())
            return Outcome(stdout, size, self.count_calls(trace) if counts and tool is Tool.RANKSCOPE else 0)

    def json(self, *words: str | Path) -> Any:
        """What a command of rankscope prints with `--json`."""
        return json.loads(execute([self.rankscope, *words, "--json"], self.folder))

    def count_calls(self, run: Path) -> int:
        report = self.json("report", run)
        if not report["complete"]:
            raise SystemExit("bench: rankscope left an incomplete run")
        return sum(row["count"] for row in report["calls"])

    def run_workload(self, tool: Tool, command: Sequence[str | Path]) -> Outcome:
        """Runs one of our two-rank workloads, and makes sure that the tool saw its calls."""
        outcome = self.run(tool, 2, command)
        made = 2 * outcome.figure("calls")
        # No event of OTF2 is smaller than a byte.
        seen = {Tool.BARE: made, Tool.RANKSCOPE: outcome.calls, Tool.EZTRACE: outcome.trace_bytes}[tool]
        if seen < made:
            raise SystemExit(f"bench: {tool.name} did not record the calls of {' '.join(map(str, command))}")
        return outcome


def execute(command: Sequence[str | Path], folder: Path, patience: int = PATIENCE_SECONDS) -> str:
    done = subprocess.run(
        ["timeout", str(patience), *command],
        cwd=folder,
        env=os.environ | ENVIRONMENT,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        raise SystemExit(f"bench: {' '.join(map(str, command))} exited {done.returncode}:\n{done.stderr}")
    return done.stdout
