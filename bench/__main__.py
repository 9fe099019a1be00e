"""Runs the sections that are asked for and prints a Markdown table for each."""

import argparse
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from bench import (
    analysis,
    applications,
    baseline,
    call_cost,
    diagnosis,
    gate,
    links,
    memory,
    placing,
    predict,
    replay,
    run_size,
    sampling,
    scale,
    scaling,
    simulation,
    viewing,
    workers,
)
from bench.jobs import Bench
from bench.table import Table

SECTIONS: dict[str, Callable[[Bench], Table]] = {
    "calls": call_cost.measure,
    "applications": applications.measure,
    "size": run_size.measure,
    "memory": memory.measure,
    "sampling": sampling.cost,
    "profile": sampling.accuracy,
    "diagnosis": diagnosis.measure,
    "gate": gate.measure,
    "analysis": analysis.measure,
    "workers": workers.measure,
    "view": viewing.measure,
    "many-ranks": scale.wide,
    "many-calls": scale.long,
    "replay": replay.measure,
    "replay-scale": replay.scale,
    "predict": predict.measure,
    "links": links.accuracy,
    "tolerance": links.tolerance,
    "place": placing.measure,
    "scaling": scaling.measure,
    "simulate": simulation.speed,
    "simulate-scale": simulation.scale,
    "simulate-growth": simulation.growth,
    "simulate-lammps": simulation.accuracy,
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench", epilog="Exits 1 if a target is missed.")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument("--rankscope", type=Path, required=True, help="the program to measure")
    parser.add_argument("--baseline", type=Path, help="another build, to compare with in place of the peers")
    parser.add_argument("--rounds", type=int, default=7, help="a time is the median of this many")
    parser.add_argument("--write", action="store_true", help="put the tables into docs/performance.md")
    arguments = parser.parse_args()
    known = list(baseline.SECTIONS if arguments.baseline else SECTIONS)
    if arguments.baseline and arguments.write:
        parser.error("the docs hold no comparison with a baseline")
    if unknown := set(arguments.sections) - set(known):
        parser.error(f"no such section: {', '.join(sorted(unknown))}")

    all_met = True
    with tempfile.TemporaryDirectory(prefix="rankscope-bench-") as folder:
        bench = Bench(arguments.rankscope.resolve(), Path(folder), arguments.rounds)
        for name in arguments.sections or known:
            if arguments.baseline:
                table = baseline.compare(name, bench, arguments.baseline.resolve())
            else:
                table = SECTIONS[name](bench)
            print(table, end="\n\n", flush=True)
            if arguments.write:
                table.publish(name)
            all_met &= table.all_met
    return 0 if all_met else 1


sys.exit(main())
