/* 40 messages lie in rank 0's queue of unexpected messages for a while. */
#include <unistd.h>

#include "common.h"

int main(void) {
    int rank = start(), value = 0, level;
    for (int tag = 0; rank == 1 && tag <= 40; tag++) MPI_Send(&value, 1, MPI_INT, 0, tag, MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_Recv(&value, 1, MPI_INT, 1, 40, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        usleep(300000);
    }
    MPI_Query_thread(&level);
    CHECK(level == MPI_THREAD_SINGLE);
    for (int tag = 0; rank == 0 && tag < 40; tag++) MPI_Recv(&value, 1, MPI_INT, 1, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
    return 0;
}
