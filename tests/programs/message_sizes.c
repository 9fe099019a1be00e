/* Messages on both sides of the edges of a histogram's bins. */
#include "common.h"

int main(void) {
    static char data[65536];
    const int rank = start(), sizes[] = {0, 1, 2, 3, 4, 1023, 1024, 1024, 1025, 65536};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        if (rank == 0) MPI_Send(data, sizes[i], MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        if (rank == 1) MPI_Recv(data, sizeof data, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}
