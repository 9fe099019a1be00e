/* A library over MPI calls PMPI_ to stay out of profiles. The program uses a communicator and a type that it made. */
#include "common.h"

int main(void) {
    int rank = start(), data[6] = {0};
    MPI_Comm reversed;
    MPI_Datatype triple;
    MPI_Request request;

    PMPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    PMPI_Type_contiguous(3, MPI_INT, &triple);
    PMPI_Type_commit(&triple);
    PMPI_Sendrecv_replace(data, 1, MPI_INT, rank, 0, rank, 0, reversed, MPI_STATUS_IGNORE);
    PMPI_Barrier(reversed);
    PMPI_Ibarrier(reversed, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    if (rank == 0) MPI_Send(data, 2, triple, 0, 1, reversed);
    if (rank == 1) MPI_Recv(data, 2, triple, 1, 1, reversed, MPI_STATUS_IGNORE);
    PMPI_Type_free(&triple);
    return MPI_Finalize();
}
