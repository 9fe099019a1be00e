/* Four partitions of three ints, started 100 times, and a wait while the request is inactive. */
#include "common.h"

int main(void) {
    int rank = start(), data[12] = {0};
    MPI_Request request;

    if (rank == 0) MPI_Psend_init(data, 4, 3, MPI_INT, 1, 7, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    if (rank == 1) MPI_Precv_init(data, 4, 3, MPI_INT, 0, 7, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    for (int i = 0; i < 100; i++) {
        MPI_Start(&request);
        if (rank == 0) {
            data[11] = i;
            MPI_Pready(0, request);
            MPI_Pready_range(1, 2, request);
            MPI_Pready_list(1, (int[]){3}, request);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(data[11] == i);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    return MPI_Finalize();
}
