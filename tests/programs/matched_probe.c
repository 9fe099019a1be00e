/* Matched probes on a reversed communicator: two messages received in the other order, and one from nobody. */
#include "common.h"

int main(void) {
    int rank = start(), data[8] = {0}, found = 0;
    MPI_Comm comm = reversed_world(rank, 2);

    if (rank == 0) {
        MPI_Send(data, 1, MPI_INT, 0, 5, comm);
        MPI_Send(data, 2, MPI_INT, 0, 5, comm);
    } else {
        MPI_Message first, second, nothing;
        MPI_Request request;
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
        MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &first, MPI_STATUS_IGNORE);
        while (!found) MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &found, &second, MPI_STATUS_IGNORE);
        MPI_Imrecv(data, 2, MPI_INT, &second, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Mrecv(data, 1, MPI_INT, &first, MPI_STATUS_IGNORE);
        MPI_Mprobe(MPI_PROC_NULL, 0, comm, &nothing, MPI_STATUS_IGNORE);
        MPI_Mrecv(data, 8, MPI_INT, &nothing, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}
