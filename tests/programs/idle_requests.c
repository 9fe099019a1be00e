/* Requests that move nothing: null, inactive, cancelled, to MPI_PROC_NULL. And one real send, freed while active. */
#include "common.h"

int main(void) {
    static int data[8], other[8];
    int rank = start(), peer = 1 - rank, flag, index, indices[2];
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Status status;

    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Waitall(0, NULL, MPI_STATUSES_IGNORE);
    MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    CHECK(index == MPI_UNDEFINED);
    MPI_Testsome(2, requests, &index, indices, MPI_STATUSES_IGNORE);
    CHECK(index == MPI_UNDEFINED);

    MPI_Send_init(data, 1, MPI_INT, peer, 1, MPI_COMM_WORLD, &requests[0]);
    MPI_Recv_init(other, 1, MPI_INT, peer, 1, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);

    MPI_Irecv(data, 2, MPI_INT, peer, 2, MPI_COMM_WORLD, &requests[0]);
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], &status);
    MPI_Test_cancelled(&status, &flag);
    CHECK(flag);
    MPI_Irecv(data, 2, MPI_INT, MPI_ANY_SOURCE, 2, MPI_COMM_WORLD, &requests[0]);
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);

    MPI_Send(data, 3, MPI_INT, MPI_PROC_NULL, 3, MPI_COMM_WORLD);
    MPI_Recv(data, 3, MPI_INT, MPI_PROC_NULL, 3, MPI_COMM_WORLD, &status);
    CHECK(status.MPI_SOURCE == MPI_PROC_NULL);
    MPI_Isend(data, 3, MPI_INT, MPI_PROC_NULL, 3, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(other, 3, MPI_INT, MPI_PROC_NULL, 3, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);

    if (rank == 0) {
        MPI_Issend(data, 4, MPI_INT, 1, 4, MPI_COMM_WORLD, &requests[0]);
        MPI_Request_free(&requests[0]);
    } else {
        MPI_Recv(data, 8, MPI_INT, 0, 4, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
