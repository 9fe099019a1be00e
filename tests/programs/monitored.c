/* Uneven sends, puts, gets and accumulates over a reversed communicator: what Open MPI's monitoring counts well. */
#include "common.h"

int main(void) {
    static int memory[512], out[64], in[5][64];
    int rank = start(), me = 2 - rank, next = (me + 1) % 3, previous = (me + 2) % 3;
    MPI_Comm comm = reversed_world(rank, 3);
    MPI_Win window;

    for (int i = 0; i <= me; i++) MPI_Send(out, 10 + me + i, MPI_INT, next, 0, comm);
    for (int i = 0; i <= previous; i++) MPI_Recv(in[0], 64, MPI_INT, previous, 0, comm, MPI_STATUS_IGNORE);

    MPI_Win_create(memory, sizeof memory, sizeof(int), MPI_INFO_NULL, comm, &window);
    MPI_Win_fence(0, window);
    for (int i = 0; i <= me; i++) {
        MPI_Put(out, 1 + me, MPI_INT, next, 8 * i, 1 + me, MPI_INT, window);
        MPI_Get(in[i], 20 + me, MPI_INT, previous, 64, 20 + me, MPI_INT, window);
    }
    MPI_Get(in[3], 2, MPI_INT, next, 64, 2, MPI_INT, window);
    MPI_Accumulate(out, 30 + me, MPI_INT, previous, 128, 30 + me, MPI_INT, MPI_SUM, window);
    MPI_Get_accumulate(out, 5, MPI_INT, in[4], 5, MPI_INT, next, 256, 5, MPI_INT, MPI_SUM, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
