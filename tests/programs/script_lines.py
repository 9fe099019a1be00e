"""Rank 1 is late for the second of two barriers. It calls Open MPI through ctypes, which every CPython has."""

import ctypes
import os
import time

mpi = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
calls = ctypes.CDLL(None)
world = ctypes.byref(ctypes.c_char.in_dll(mpi, "ompi_mpi_comm_world"))


def count(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        sum(range(5000))


def räumen():
    count(0.05)  # site: culprit


calls.MPI_Init(None, None)
for _ in range(8):
    count(0.02)
    calls.MPI_Barrier(world)
    if os.environ["OMPI_COMM_WORLD_RANK"] == "1":
        räumen()
    calls.MPI_Barrier(world)  # site: late
calls.MPI_Finalize()
