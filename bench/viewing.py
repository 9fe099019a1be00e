"""How soon `view` paints and zooms a large run in Chromium, and how large its one-file page is."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path
from statistics import median

from bench.analysis import Timed
from bench.jobs import LIMITED, Bench, execute
from bench.table import Table

ROOT = Path(__file__).parent.parent
RANKS, CALLS = 1000, 100_000_000
PAINT_MS, ZOOM_MS, PAGE_MB = 2000, 200, 20


def measure(bench: Bench) -> Table:
    run = bench.folder / "large"
    generate(run, RANKS, CALLS)
    took = index(bench, run)
    table = Table(f"{CALLS:,} calls over {RANKS:,} ranks", ["Measure", "Result", "Target"])
    table.add("first `view`: indexing", f"{took.seconds:.0f} s, {took.peak_mib:.0f} MiB of memory", "none")
    browse(bench, run, table)
    shutil.rmtree(run)
    return table


def generate(run: Path, ranks: int, calls: int) -> None:
    """Writes the run of an imagined halo exchange."""
    generator = ["--release", "--locked", "--package", "rankscope-format", "--example", "large_run"]
    subprocess.run(["cargo", "run", "--quiet", *generator, run, str(ranks), str(calls)], cwd=ROOT, check=True)


def index(bench: Bench, run: Path) -> Timed:
    """What a first `view` takes until it prints its address."""
    start, command = time.perf_counter(), [*LIMITED, str(bench.rankscope), "view", str(run), "--no-open"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as view:
        if not (view.stdout and view.stdout.readline()):
            raise SystemExit("bench: rankscope view printed no address")
        seconds, status = time.perf_counter() - start, Path(f"/proc/{view.pid}/status").read_text()
        user, system = map(int, Path(f"/proc/{view.pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13])
        view.terminate()
    peak_kib = int(status.split("VmHWM:")[1].split()[0])
    return Timed(seconds, (user + system) / os.sysconf("SC_CLK_TCK"), peak_kib / 1024, "")


def browse(bench: Bench, run: Path, table: Table) -> None:
    settings = [f"RANKSCOPE={bench.rankscope}", f"RUN={run}", f"ROUNDS={bench.rounds}"]
    times = json.loads(execute(["env", *settings, "node", ROOT / "tests/browser/benchmark.js"], bench.folder))
    paint = median(visit["paint"] for visit in times["served"])
    zooms = [median(step) for step in zip(*(visit["zooms"] for visit in times["served"]), strict=True)]
    index_gb, run_gb = ((run / name).stat().st_size / 1e9 for name in ("view.index", "ranks.rsc"))
    page_mb = times["fileBytes"] / 1e6

    table.add("size of the index", f"{index_gb:.2f} GB, for a run of {run_gb:.2f} GB", "none")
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
