/* A tool that is linked into the program takes MPI_Send straight to PMPI_Send, past any preloaded library. */
#include <mpi.h>

int MPI_Send(const void *buffer, int count, MPI_Datatype type, int target, int tag, MPI_Comm comm) {
    return PMPI_Send(buffer, count, type, target, tag, comm);
}

int main(int argc, char **argv) {
    int rank, other = -1;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Irecv(&other, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request);
    MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Finalize();
    return other != 1 - rank;
}
