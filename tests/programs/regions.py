"""Regions from Python: before MPI is loaded, nested, as a decorator, and left by an exception."""

import contextlib

import rankscope

with rankscope.region("imports"):
    from mpi4py import MPI


@rankscope.region('=solve,\n"é"')
def solve():
    MPI.COMM_WORLD.Barrier()


for _ in range(3):
    with rankscope.region("step"):
        solve()
with contextlib.suppress(ValueError), rankscope.region("failing"):
    raise ValueError
print(f"sum {MPI.COMM_WORLD.allreduce(MPI.COMM_WORLD.rank)}\n", end="")
