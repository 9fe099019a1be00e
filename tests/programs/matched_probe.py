"""mpi4py receives an object with MPI_Mprobe and MPI_Mrecv. The sender is late, on a reversed communicator."""

import time

from mpi4py import MPI

rank = MPI.COMM_WORLD.Get_rank()
comm = MPI.COMM_WORLD.Split(0, -rank)
message = {"answer": 42}

comm.Barrier()
if rank == 0:
    time.sleep(0.3)
    comm.send(message, dest=0, tag=9)
    print("pickled bytes:", len(MPI.pickle.dumps(message)))
    print("library:", MPI.Get_library_version().split()[0])
else:
    assert comm.recv() == message
comm.Allreduce(MPI.IN_PLACE, [bytearray(24), MPI.INT])
