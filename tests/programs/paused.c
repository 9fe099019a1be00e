/* Rank 0 alone switches recording off for the middle third of 30 rounds. Round n sends n ints, all on one channel. */
#include "common.h"

int main(void) {
    int rank = start(), data[30] = {0};
    for (int round = 1; round <= 30; round++) {
        if (rank == 0 && round == 11) MPI_Pcontrol(0);
        if (rank == 0 && round == 21) MPI_Pcontrol(1);
        if (rank == 0) MPI_Send(data, round, MPI_INT, 1, 0, MPI_COMM_WORLD);
        if (rank == 1) MPI_Recv(data, 30, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(data, round, MPI_INT, 0, 0, MPI_COMM_WORLD);
        if (rank == 0) MPI_Recv(data, 30, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Bcast(data, round, MPI_INT, 0, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
