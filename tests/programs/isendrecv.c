/* One request that stands for both a send and a receive. */
#include "common.h"

int main(void) {
    int rank = start(), peer = 1 - rank, out[5] = {rank}, in[5];
    MPI_Request request;

    MPI_Isendrecv(out, 3, MPI_INT, peer, 1, in, 3, MPI_INT, peer, 1, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(in[0] == peer);
    MPI_Isendrecv_replace(out, 5, MPI_INT, peer, 2, peer, 2, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(out[0] == peer);
    return MPI_Finalize();
}
