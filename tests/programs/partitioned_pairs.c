/* Partitioned requests of one tag pair up in the order in which they were made, however they are started. */
#include "common.h"

int main(void) {
    int rank = start(), data[2] = {0}, go = 0;
    MPI_Request requests[2];
    for (int i = 0; i < 2; i++) {
        if (rank == 0) MPI_Psend_init(&data[i], 1, 1, MPI_INT, 1, 7, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[i]);
        else MPI_Precv_init(&data[i], 1, 1, MPI_INT, 0, 7, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[i]);
    }
    MPI_Startall(2, requests);
    /* The first message leaves only when the second has arrived. */
    for (int i = 1; i >= 0; i--) {
        if (rank == 0) {
            data[i] = 10 + i;
            MPI_Pready(0, requests[i]);
        }
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        CHECK(data[i] == 10 + i);
        MPI_Bcast(&go, 1, MPI_INT, 1, MPI_COMM_WORLD);
        MPI_Request_free(&requests[i]);
    }
    MPI_Finalize();
    return 0;
}
