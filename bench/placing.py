"""`place` on a 3D stencil whose ranks are shuffled, against the best placement in blocks."""

import math
import random
import time
from itertools import product

from bench.jobs import Bench
from bench.table import Table

# The sides of the periodic grid, and the ranks on a host.
CASES = [((8, 8, 8), 8), ((12, 12, 12), 48), ((32, 32, 16), 64)]
HALO_BYTES, MOST_EXCESS, MOST_SECONDS = 50_000, 0.10, 60

Triple = tuple[int, ...]


def trace(sides: Triple, ranks: dict[Triple, int]) -> str:
    """One exchange of halos, as a time-independent trace."""
    lines = []
    for cell, rank in ranks.items():
        for tag, (axis, step) in enumerate(product(range(3), (-1, 1))):
            for action, way in ("irecv", -step), ("isend", step):
                peer = (*cell[:axis], (cell[axis] + way) % sides[axis], *cell[axis + 1 :])
                lines.append(f"{rank} {action} {ranks[peer]} {tag} {HALO_BYTES}\n")
        lines.append(f"{rank} waitall\n")
    return "".join(lines)


def best_block(sides: Triple, per_host: int) -> Triple:
    fitting = product(*([it for it in range(1, side + 1) if side % it == 0] for side in sides))
    return min(
        (block for block in fitting if math.prod(block) == per_host),
        key=lambda block: sum(1 / it for it, side in zip(block, sides, strict=True) if it < side),
    )


def measure(bench: Bench) -> Table:
    table = Table(
        "Milliseconds of one exchange of halos, replayed",
        ["Ranks", "On a host", "Shuffled", "Proposed", "Best blocks", "Excess", "Seconds to place", "Target"],
    )
    for sides, per_host in CASES:
        cells = list(product(*map(range, sides)))
        random.Random(1).shuffle(cells)
        (bench.folder / "trace").write_text(trace(sides, {cell: rank for rank, cell in enumerate(cells)}))
        machine = f"--latency 2us --bandwidth 10GBps --ranks-per-host {per_host}".split()
        shuffled = bench.json("replay", "trace", *machine, "--force", "-o", "shuffled")["duration_s"]
        began = time.perf_counter()
        bench.json("place", "shuffled", *machine, "--no-replay", "--force", "-o", "hosts")
        took = time.perf_counter() - began
        proposed = bench.json("place", "shuffled", *machine, "--force", "-o", "hosts")["duration_s"][1]

        # Numbered block by block, consecutive ranks are the best placement.
        block = best_block(sides, per_host)
        cells.sort(key=lambda cell: [at // side for at, side in zip(cell, block, strict=True)])
        (bench.folder / "trace").write_text(trace(sides, {cell: rank for rank, cell in enumerate(cells)}))
        best = bench.json("replay", "trace", *machine, "--force", "-o", "blocked")["duration_s"]
        excess = proposed / best - 1
        met = excess <= MOST_EXCESS and took <= MOST_SECONDS
        times = (f"{1000 * it:.3f}" for it in (shuffled, proposed, best))
        verdict = table.judge(f"{MOST_EXCESS:.0%}, {MOST_SECONDS} s", met)
        table.add(f"{len(cells):,}", str(per_host), *times, f"{excess:+.1%}", f"{took:.1f}", verdict)
    return table
