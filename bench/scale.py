"""The commands that read a run, on one of many ranks, within the usual limit of open files."""

import shutil
from pathlib import Path

from bench.analysis import timed
from bench.jobs import Bench
from bench.table import Table
from bench.viewing import generate

RANKS, CALLS = 16_384, 5_000_000
OPEN_FILES, MOST_MIB = 1024, 2048
FORMATS = ["otf2", "perfetto", "paje", "ompi-prof", "csv", "parquet"]


def measure(bench: Bench) -> Table:
    run, out = bench.folder / "wide", bench.folder / "out"
    generate(run, RANKS, CALLS)
    commands: dict[str, list[str | Path]] = {
        "report": ["report", run],
        "report --json": ["report", run, "--json"],
        "report --html, which indexes as view does": ["report", run, "--html", out / "page.html"],
        "diff": ["diff", run, run],
    }
    commands |= {f"export --to {to}": ["export", run, "--to", to, "-o", out / to] for to in FORMATS}
    table = Table(
        f"{CALLS:,} calls over {RANKS:,} ranks, with at most {OPEN_FILES:,} open files",
        ["Command", "Seconds", "Peak MiB", "Target"],
    )
    for name, words in commands.items():
        out.mkdir()
        took = timed(["prlimit", f"--nofile={OPEN_FILES}", bench.rankscope, *words], bench.folder)
        shutil.rmtree(out)
        verdict = table.judge("2 GiB", took.peak_mib < MOST_MIB)
        table.add(name, f"{took.seconds:.1f}", f"{took.peak_mib:,.0f}", verdict)
    shutil.rmtree(run)
    return table
