/* One init, 100 starts, and a wait while the request is inactive. */
#include "common.h"

int main(void) {
    int rank = start(), data[8] = {0};
    MPI_Request request;

    if (rank == 0) MPI_Send_init(data, 3, MPI_INT, 1, 7, MPI_COMM_WORLD, &request);
    if (rank == 1) MPI_Recv_init(data, 8, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
    for (int i = 0; i < 100; i++) {
        if (rank == 0) data[0] = i;
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(data[0] == i);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    return MPI_Finalize();
}
