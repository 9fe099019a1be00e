/* Rank 0 alone makes 100,000 calls that do not repeat, between two messages. */
#include "common.h"

int main(void) {
    int rank = start(), data[2] = {0};
    for (int count = 1; count <= 2; count++) {
        if (rank == 0) MPI_Send(data, count, MPI_INT, 1, 0, MPI_COMM_WORLD);
        if (rank == 1) MPI_Recv(data, 2, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; rank == 0 && count == 1 && i < 100000; i++) {
            int tag = i % 30000;
            MPI_Sendrecv(data, 1, MPI_INT, 0, tag, &data[1], 1, MPI_INT, 0, tag, MPI_COMM_SELF, MPI_STATUS_IGNORE);
        }
    }
    return MPI_Finalize();
}
