"""The cases of four sections beside another build of rankscope, in place of the peers."""

import dataclasses
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

from bench import analysis, call_cost, replay, simulation
from bench.jobs import Bench, Tool, execute
from bench.table import Table

# A case's name, and what it costs with one build.
Case = tuple[str, Callable[[Bench], float]]
# By how much a ratio may exceed 1 before it is more than the noise of two shared cores.
TOLERANCE = 1.05


def calls(bench: Bench) -> Iterator[Case]:
    def nanoseconds(command: list[str | Path], build: Bench) -> float:
        return build.run(Tool.RANKSCOPE, 2, command, counts=False).figure("ns")

    for name, command in call_cost.cases(bench):
        yield f"{name}, ns a call", partial(nanoseconds, command)


def reports(bench: Bench) -> Iterator[Case]:
    run, program = bench.folder / "run", bench.build("callcost.c")
    for case, per_iteration, count in analysis.CASES:
        if count <= analysis.PEER_CALLS:
            record: list[str | Path] = [bench.rankscope, "run", "--budget", "4GiB", "-o", run, "--"]
            execute([*record, *analysis.MPIRUN, program, case, str(count // per_iteration)], bench.folder)
            yield (
                f"{case}, s",
                lambda build: (
                    analysis.timed([build.rankscope, "report", run, "--json"], bench.folder).seconds
                ),
            )
            shutil.rmtree(run)


def replays(bench: Bench) -> Iterator[Case]:
    folder = bench.folder / "replay"
    for ranks, steps, _ in replay.BESIDE_SIMGRID:
        replay.write_case(folder, ranks, steps)
        yield f"{ranks:,} ranks, s", lambda build: replay.ours(build, folder).seconds


def simulation_seconds(ranks: int, program: list[str | Path], build: Bench) -> float:
    machine: list[str | Path] = ["--platform", simulation.platform(build, ranks), *simulation.SETTINGS]
    return simulation.timed(build, [*simulation.simulation(build, ranks, machine), *program])[0]


def simulations(bench: Bench) -> Iterator[Case]:
    for name, workload, ranks, arguments, _ in simulation.RACES:
        program: list[str | Path] = [bench.build(f"{workload}.c"), *arguments.split()]
        yield f"{name}, s", partial(simulation_seconds, ranks, program)


def largest_simulation(bench: Bench) -> Iterator[Case]:
    program: list[str | Path] = [bench.build("stencil.c"), *simulation.LARGEST_STENCIL]
    yield f"{simulation.MOST_RANKS:,} ranks, s", partial(simulation_seconds, simulation.MOST_RANKS, program)


SECTIONS = {
    "calls": calls,
    "analysis": reports,
    "replay": replays,
    "simulate": simulations,
    "simulate-scale": largest_simulation,
}


def compare(section: str, bench: Bench, baseline: Path) -> Table:
    table = Table(
        f"{section}, median of {bench.rounds}", ["Case", "Baseline", "rankscope", "Ratio", "Target"]
    )
    builds = [dataclasses.replace(bench, rankscope=baseline), bench]
    # The baseline records, as it may not read the newer build's format.
    for name, cost in SECTIONS[section](builds[0]):
        rounds = [[cost(build) for build in builds] for _ in range(bench.rounds)]
        before, after = (median(costs) for costs in zip(*rounds, strict=True))
        verdict = table.judge(f"at most {TOLERANCE}", after <= TOLERANCE * before)
        table.add(name, f"{before:.3g}", f"{after:.3g}", f"{after / before:.2f}", verdict)
    return table
