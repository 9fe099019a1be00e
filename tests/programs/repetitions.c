/* The same calls from the same places with the same arguments, while the handles change their meaning. */
#include "common.h"

enum { ROUNDS = 4, STEPS = 4000 };

/* Exchanges with rank 0 of `comm`, which then has a message from each rank. */
static void step(MPI_Comm comm, MPI_Datatype type, int is_root) {
    int out[ROUNDS] = {0}, in[2][ROUNDS], done = 0;
    MPI_Request receives[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL}, send;
    for (int source = 0; is_root && source < 2; source++) MPI_Irecv(in[source], 1, type, source, 5, comm, &receives[source]);
    MPI_Isend(out, 1, type, 0, 5, comm, &send);
    while (!done) MPI_Test(&send, &done, MPI_STATUS_IGNORE);
    MPI_Status statuses[2];
    MPI_Waitall(2, receives, statuses);
    MPI_Send(out, 1, type, MPI_PROC_NULL, 0, comm);
}

int main(void) {
    int rank = start();
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Comm comm;
        MPI_Datatype type;
        int root = round % 2;
        MPI_Comm_split(MPI_COMM_WORLD, 0, rank != root, &comm);
        MPI_Type_contiguous(round + 1, MPI_INT, &type);
        MPI_Type_commit(&type);
        for (int index = 0; index < STEPS; index++) {
            if (index == 100 || index == 200) MPI_Pcontrol(index == 200);
            step(comm, type, rank == root);
        }
        MPI_Type_free(&type);
        MPI_Comm_free(&comm);
    }
    MPI_Finalize();
    return 0;
}
