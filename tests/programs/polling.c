/* A million polls that fail, and then one message. */
#include "common.h"

int main(void) {
    int rank = start(), data = 0, index, done;
    if (rank == 0) {
        MPI_Request request;
        MPI_Irecv(&data, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
        for (int i = 0; i < 1000000; i++) {
            MPI_Testany(1, &request, &index, &done, MPI_STATUS_IGNORE);
            CHECK(!done);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Send(&data, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
