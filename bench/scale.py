"""The commands that read a run, on one of many ranks and on one of many calls, within the usual limits."""

import shutil
import subprocess
import sys
import threading
from pathlib import Path

from bench.analysis import Timed, timed
from bench.jobs import LIMITED, OPEN_FILES, Bench
from bench.table import Table
from bench.viewing import generate, index

MOST_MIB = 2048
FORMATS = ["otf2", "perfetto", "paje", "ompi-prof", "simgrid-ti", "csv", "parquet"]
PATIENCE_SECONDS = 3 * 3600
# An export of a billion calls is up to 110 GB, so a file that grows past this loses its blocks.
KEPT_BYTES = 1 << 30


def wide(bench: Bench) -> Table:
    return measure(bench, 16_384, 5_000_000)


def long(bench: Bench) -> Table:
    return measure(bench, 16, 1_000_000_000)


def measure(bench: Bench, ranks: int, calls: int) -> Table:
    table = Table(
        f"{calls:,} calls over {ranks:,} ranks, with at most {OPEN_FILES:,} open files",
        ["Command", "Processor seconds", "MB written", "Peak MiB", "Target"],
    )

    def add(name: str, took: Timed, size: int) -> None:
        verdict = table.judge("2 GiB", took.peak_mib < MOST_MIB)
        cells = f"{took.processor_seconds:,.1f}", f"{size / 1e6:,.1f}", f"{took.peak_mib:,.0f}"
        table.add(name, *cells, verdict)
        # A row may take a quarter of an hour, so each is shown as it comes.
        print(" | ".join(table.rows[-1]), file=sys.stderr)

    run, out = bench.folder / "large", bench.folder / "out"
    generate(run, ranks, calls)
    took = index(bench, run)
    add("view --index-only", took, sum(file.stat().st_size for file in run.glob("view.index")))
    add("report --html", *command(bench, ["report", run, "--html", out / "page.html"], out))
    (run / "view.index").unlink(missing_ok=True)
    add("report --json", *command(bench, ["report", run, "--json"], out))
    add("diff", *command(bench, ["diff", run, run], out))
    for to in FORMATS:
        add(f"export --to {to}", *command(bench, ["export", run, "--to", to, "-o", out / to], out))
    shutil.rmtree(run)
    return table


def command(bench: Bench, words: list[str | Path], out: Path) -> tuple[Timed, int]:
    """Also gives the bytes that it prints and that it writes into the folder `out`, which is removed."""
    out.mkdir()
    done = threading.Event()
    hollower = threading.Thread(target=hollow, args=(out, done))
    hollower.start()
    try:
        took = timed([*LIMITED, bench.rankscope, *words], bench.folder, PATIENCE_SECONDS)
    finally:
        done.set()
        hollower.join()
    size = len(took.stdout) + sum(file.stat().st_size for file in out.rglob("*") if file.is_file())
    shutil.rmtree(out)
    return took, size


def hollow(folder: Path, done: threading.Event) -> None:
    """Frees the blocks of large files, which keep their length. One may be renamed at any moment."""
    large = ["find", str(folder), "-type", "f", "-size", f"+{KEPT_BYTES}c"]
    punch = ["-exec", "fallocate", "--punch-hole", "--length", "1TiB", "{}", ";"]
    while not done.wait(20):
        subprocess.run([*large, *punch], stderr=subprocess.DEVNULL, check=False)
