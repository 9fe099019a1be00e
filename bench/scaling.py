"""`diff --predict` beside Extra-P: both fit small simulations, and a large one is the truth."""

import json
import os
from pathlib import Path

from bench import predict
from bench.jobs import Bench, execute
from bench.simulation import simulation
from bench.table import Table

SIZES, LARGE = [8, 16, 32, 64, 128], 1024
MACHINE = ["-q", "--latency", "2us", "--bandwidth", "10GBps", "--cfg", "smpi/simulate-computation:no"]
# Each with its workload and its arguments.
PROGRAMS = {
    "solver: strong, with a sum": "shapes solver 5 20000 8000",
    "farm: weak, with one collector": "shapes farm 5 500 16000",
    "sweep: weak, with a wave": "shapes sweep 5 1000 8000",
    "stencil: weak, all communication": "stencil 5 1024 1",
}
MOST_ERROR = 0.10
# Errors below this are a tie.
TIE = 0.005
EXTRA_P = """
import sys
from extrap.fileio.file_reader.json_file_reader import JsonFileReader
from extrap.modelers.model_generator import ModelGenerator

experiment = JsonFileReader().read_experiment(sys.argv[1])
generator = ModelGenerator(experiment)
generator.modeler.allow_negative_exponents = sys.argv[3] == "strong"
generator.model_all()
[model] = generator.models.values()
print(model.hypothesis.function.evaluate(float(sys.argv[2])))
"""


def extra_p(bench: Bench, durations: list[float], kind: str) -> float:
    points = bench.folder / "points.jsonl"
    rows = ({"params": {"p": ranks}, "value": it} for ranks, it in zip(SIZES, durations, strict=True))
    points.write_text("".join(json.dumps(row) + "\n" for row in rows))
    python = Path(os.environ["RANKSCOPE_TOOLS"]) / "extrap/bin/python"
    return float(execute([python, "-c", EXTRA_P, points, str(LARGE), kind], bench.folder).split()[-1])


def measure(bench: Bench) -> Table:
    table = Table(
        f"Milliseconds on {LARGE:,} ranks, from {SIZES[0]} to {SIZES[-1]}",
        ["Program", "Simulated", "Predicted", "Range", "Error", "Extra-P's error", "Target"],
    )
    for name, words in PROGRAMS.items():
        workload, *arguments = words.split()
        runs = [bench.folder / f"{name.split(':')[0]}-{ranks}" for ranks in [*SIZES, LARGE]]
        for ranks, run in zip([*SIZES, LARGE], runs, strict=True):
            command = [*simulation(bench, ranks, MACHINE), bench.build(f"{workload}.c"), *arguments]
            execute(command, bench.folder)
            (bench.folder / "simulated").rename(run)
        *durations, truth = (predict.duration(bench, run) for run in runs)
        compared = bench.json("diff", *runs[:-1], "--predict", str(LARGE))
        if not (fit := compared["scaling"]):
            raise SystemExit(f"bench: no fit for {name}: {compared['scaling_declined']}")
        ours, theirs = fit["duration_s"] / truth - 1, extra_p(bench, durations, fit["kind"]) / truth - 1
        met = abs(ours) <= min(MOST_ERROR, max(abs(theirs), TIE))
        times = (f"{1000 * it:.3f}" for it in (truth, fit["duration_s"]))
        spread = " to ".join(f"{1000 * it:.3f}" for it in fit["duration_range_s"])
        verdict = table.judge(f"{MOST_ERROR:.0%} and Extra-P's", met)
        table.add(name, *times, spread, f"{ours:+.2%}", f"{theirs:+.2%}", verdict)
    return table
