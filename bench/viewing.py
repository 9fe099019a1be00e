"""How soon `view` paints and zooms a large run in Chromium, and how large its one-file page is."""

import json
import shutil
import subprocess
from pathlib import Path
from statistics import median
from typing import Any

from bench.analysis import Timed, timed
from bench.jobs import LIMITED, Bench, execute
from bench.table import Table

ROOT = Path(__file__).parent.parent
RANKS, CALLS = 1000, 100_000_000
PAINT_MS, ZOOM_MS, PAGE_MB = 2000, 200, 20


def measure(bench: Bench) -> Table:
    run = bench.folder / "large"
    generate(run, RANKS, CALLS)
    table = Table(f"{CALLS:,} calls over {RANKS:,} ranks", ["Measure", "Result", "Target"])
    preview = browser_times(bench, run, "preview")["preview"]
    verdict = table.judge("2 s", preview <= PAINT_MS)
    table.add("first `view`: from its start to the preview", f"{preview:,.0f} ms", verdict)
    took = index(bench, run)
    table.add("indexing", f"{took.seconds:.0f} s, {took.peak_mib:.0f} MiB of memory", "none")
    browse(bench, run, table)
    shutil.rmtree(run)
    return table


def generate(run: Path, ranks: int, calls: int) -> None:
    """Writes the run of an imagined halo exchange."""
    generator = ["--release", "--locked", "--package", "rankscope-format", "--example", "large_run"]
    subprocess.run(["cargo", "run", "--quiet", *generator, run, str(ranks), str(calls)], cwd=ROOT, check=True)


def index(bench: Bench, run: Path) -> Timed:
    return timed([*LIMITED, bench.rankscope, "view", run, "--index-only"], bench.folder, 3600)


def browser_times(bench: Bench, run: Path, *words: str) -> Any:
    settings = [f"RANKSCOPE={bench.rankscope}", f"RUN={run}", f"ROUNDS={bench.rounds}"]
    script = ROOT / "tests/browser/benchmark.js"
    return json.loads(execute(["env", *settings, "node", script, *words], bench.folder))


def browse(bench: Bench, run: Path, table: Table) -> None:
    times = browser_times(bench, run)
    paint = median(visit["paint"] for visit in times["served"])
    zooms = [median(step) for step in zip(*(visit["zooms"] for visit in times["served"]), strict=True)]
    index_gb, run_gb = ((run / name).stat().st_size / 1e9 for name in ("view.index", "ranks.rsc"))
    page_mb = times["fileBytes"] / 1e6

    table.add(
        "size of the index",
        f"{index_gb:.2f} GB, for a run of {run_gb:.2f} GB",
        table.judge("the run's", index_gb <= run_gb),
    )
    table.add(
        "later `view`: from its start to the picture",
        f"{paint:,.0f} ms",
        table.judge("2 s", paint <= PAINT_MS),
    )
    table.add(f"median of {len(zooms)} zooms", f"{median(zooms):.0f} ms", "none")
    table.add("slowest zoom", f"{max(zooms):.0f} ms", table.judge(f"{ZOOM_MS} ms", max(zooms) <= ZOOM_MS))
    worst = max(max(visit["zooms"]) for visit in times["served"])
    table.add("slowest zoom of any visit, reads from disk included", f"{worst:.0f} ms", "none")
    table.add("one-file page", f"{page_mb:.1f} MB", table.judge(f"{PAGE_MB} MB", page_mb < PAGE_MB))
    table.add("one-file page: from opening to the picture", f"{times['filePaint']:,.0f} ms", "none")
