"""The commands that read a run, on one of many ranks and on one of many calls, within the usual limits."""

import shutil
from pathlib import Path

from bench.analysis import timed
from bench.jobs import Bench
from bench.table import Table
from bench.viewing import generate

OPEN_FILES, MOST_MIB = 1024, 2048
FORMATS = ["otf2", "perfetto", "paje", "ompi-prof", "csv", "parquet"]
# Of a billion calls, the others take hours together, and up to 110 GB each.
QUICK_FORMATS = ["ompi-prof", "otf2"]
PATIENCE_SECONDS = 3 * 3600


def wide(bench: Bench) -> Table:
    return measure(bench, 16_384, 5_000_000, FORMATS)


def long(bench: Bench) -> Table:
    return measure(bench, 16, 1_000_000_000, QUICK_FORMATS)


def measure(bench: Bench, ranks: int, calls: int, formats: list[str]) -> Table:
    run, out = bench.folder / "large", bench.folder / "out"
    generate(run, ranks, calls)
    commands: dict[str, list[str | Path]] = {
        "report --json": ["report", run, "--json"],
        "report --html, which indexes as view does": ["report", run, "--html", out / "page.html"],
        "diff": ["diff", run, run],
    }
    commands |= {f"export --to {to}": ["export", run, "--to", to, "-o", out / to] for to in formats}
    table = Table(
        f"{calls:,} calls over {ranks:,} ranks, with at most {OPEN_FILES:,} open files",
        ["Command", "Processor seconds", "MB written", "Peak MiB", "Target"],
    )
    for name, words in commands.items():
        out.mkdir()
        limited: list[str | Path] = ["prlimit", f"--nofile={OPEN_FILES}", bench.rankscope, *words]
        took = timed(limited, bench.folder, PATIENCE_SECONDS)
        size = len(took.stdout) + sum(file.stat().st_size for file in out.rglob("*") if file.is_file())
        shutil.rmtree(out)
        verdict = table.judge("2 GiB", took.peak_mib < MOST_MIB)
        table.add(
            name, f"{took.processor_seconds:,.1f}", f"{size / 1e6:,.1f}", f"{took.peak_mib:,.0f}", verdict
        )
    shutil.rmtree(run)
    return table
