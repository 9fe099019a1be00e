/* World rank 0 sends in every mode over a reversed communicator. The message with tag n has n ints. */
#include "common.h"
#include "large_count.h"

static int out[16], in[16][16];

static void send_all(MPI_Comm comm, int peer) {
    static char buffer[4096];
    MPI_Request requests[4];
    void *detached;
    count_type detached_size;

    SIZED(MPI_Buffer_attach)(buffer, sizeof buffer);
    MPI_Barrier(comm); /* The ready modes need their receives posted. */
    SIZED(MPI_Send)(out, 1, MPI_INT, peer, 1, comm);
    SIZED(MPI_Bsend)(out, 2, MPI_INT, peer, 2, comm);
    SIZED(MPI_Ssend)(out, 3, MPI_INT, peer, 3, comm);
    SIZED(MPI_Rsend)(out, 4, MPI_INT, peer, 4, comm);

    SIZED(MPI_Isend)(out, 5, MPI_INT, peer, 5, comm, &requests[0]);
    SIZED(MPI_Ibsend)(out, 6, MPI_INT, peer, 6, comm, &requests[1]);
    SIZED(MPI_Issend)(out, 7, MPI_INT, peer, 7, comm, &requests[2]);
    SIZED(MPI_Irsend)(out, 8, MPI_INT, peer, 8, comm, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);

    SIZED(MPI_Send_init)(out, 9, MPI_INT, peer, 9, comm, &requests[0]);
    SIZED(MPI_Bsend_init)(out, 10, MPI_INT, peer, 10, comm, &requests[1]);
    SIZED(MPI_Ssend_init)(out, 11, MPI_INT, peer, 11, comm, &requests[2]);
    SIZED(MPI_Rsend_init)(out, 12, MPI_INT, peer, 12, comm, &requests[3]);
    MPI_Startall(4, requests);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 4; i++) MPI_Request_free(&requests[i]);
    SIZED(MPI_Buffer_detach)(&detached, &detached_size);
}

static void receive_all(MPI_Comm comm, int peer) {
    MPI_Request requests[12];
    for (int tag = 1; tag <= 12; tag++) SIZED(MPI_Irecv)(in[tag], 16, MPI_INT, peer, tag, comm, &requests[tag - 1]);
    MPI_Barrier(comm);
    MPI_Waitall(12, requests, MPI_STATUSES_IGNORE);
    for (int tag = 1; tag <= 12; tag++) CHECK(in[tag][tag - 1] == 100);
}

int main(void) {
    int rank = start(), peer = rank, self = 1 - rank;
    MPI_Comm comm = reversed_world(rank, 2);
    for (int i = 0; i < 16; i++) out[i] = 100 + rank;

    (rank == 0 ? send_all : receive_all)(comm, peer);

    SIZED(MPI_Sendrecv)(out, 13, MPI_INT, peer, 13, in[0], 16, MPI_INT, peer, 13, comm, MPI_STATUS_IGNORE);
    CHECK(in[0][12] == 101 - rank);
    SIZED(MPI_Sendrecv_replace)(out, 14, MPI_INT, peer, 14, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
    CHECK(out[13] == 101 - rank);
    SIZED(MPI_Sendrecv)(out, 15, MPI_INT, self, 15, in[0], 16, MPI_INT, self, 15, comm, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
