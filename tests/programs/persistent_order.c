/* Persistent collectives meet in the order of their making, although each rank starts them in another. */
#include "common.h"

enum { RANKS = 3, KINDS = 7 };

int main(void) {
    int rank = start(), first, second, sum, prefix, own, gathered[RANKS], out[RANKS], in[RANKS], between;
    MPI_Comm world = MPI_COMM_WORLD, copy;
    MPI_Request requests[KINDS];
    MPI_Bcast_init(&first, 1, MPI_INT, 0, world, MPI_INFO_NULL, &requests[0]);
    MPI_Bcast_init(&second, 1, MPI_INT, 0, world, MPI_INFO_NULL, &requests[1]);
    MPI_Allreduce_init(&own, &sum, 1, MPI_INT, MPI_SUM, world, MPI_INFO_NULL, &requests[2]);
    MPI_Scan_init(&own, &prefix, 1, MPI_INT, MPI_SUM, world, MPI_INFO_NULL, &requests[3]);
    MPI_Gather_init(&own, 1, MPI_INT, gathered, 1, MPI_INT, 1, world, MPI_INFO_NULL, &requests[4]);
    MPI_Alltoall_init(out, 1, MPI_INT, in, 1, MPI_INT, world, MPI_INFO_NULL, &requests[5]);
    MPI_Barrier_init(world, MPI_INFO_NULL, &requests[6]);
    for (int round = 1; round <= 3; round++) {
        first = rank ? 0 : 11 * round, second = rank ? 0 : 22 * round, own = round + rank;
        for (int peer = 0; peer < RANKS; peer++) out[peer] = 100 * round + 10 * rank + peer;
        for (int i = 0; i < KINDS; i++) {
            MPI_Start(&requests[(i * (rank + 1) + round * rank) % KINDS]);
            /* Other collectives come after a different number of starts on each rank. */
            if (i == rank) {
                MPI_Comm_dup(world, &copy);
                MPI_Allreduce(&rank, &between, 1, MPI_INT, MPI_MAX, copy);
                MPI_Comm_free(&copy);
                CHECK(between == RANKS - 1);
            }
        }
        MPI_Waitall(KINDS, requests, MPI_STATUSES_IGNORE);
        CHECK(first == 11 * round && second == 22 * round && sum == RANKS * round + 3);
        CHECK(prefix == (rank + 1) * round + rank * (rank + 1) / 2);
        for (int peer = 0; peer < RANKS; peer++)
            CHECK(in[peer] == 100 * round + 10 * peer + rank && (rank != 1 || gathered[peer] == round + peer));
    }
    for (int i = 0; i < KINDS; i++) MPI_Request_free(&requests[i]);
    return MPI_Finalize();
}
