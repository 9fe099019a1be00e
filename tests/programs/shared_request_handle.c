/* Sends that complete at once may all get the same request handle. Copies of 16 are waited for in reverse. */
#include "common.h"

int main(void) {
    int rank = start();
    char data[16] = {0};
    MPI_Request copies[16];

    MPI_Barrier(MPI_COMM_WORLD); /* Connects the ranks: until then no send completes at once. */
    if (rank == 0) {
        for (int tag = 0; tag < 16; tag++) {
            MPI_Request request;
            MPI_Isend(data, tag + 1, MPI_BYTE, 1, tag, MPI_COMM_WORLD, &request);
            copies[tag] = request;
        }
        for (int tag = 15; tag >= 0; tag--) MPI_Wait(&copies[tag], MPI_STATUS_IGNORE);
    } else {
        for (int tag = 0; tag < 16; tag++) MPI_Recv(data, 16, MPI_BYTE, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}
