/* One peer and one tag on many communicators with the same two members, received in the other order. The message
 * on the n-th communicator has n ints. */
#include "common.h"

enum { COMMS = 12 };

int main(void) {
    int rank = start(), data[COMMS] = {0}, made = 0;
    MPI_Comm comms[COMMS], own;
    MPI_Request requests[COMMS];
    MPI_Group group;
    MPI_Comm_group(MPI_COMM_WORLD, &group);

    /* A communicator that only one rank makes must not shift the identity of the later ones. */
    if (rank == 0) MPI_Comm_dup(MPI_COMM_SELF, &own);

    comms[made++] = MPI_COMM_WORLD;
    MPI_Comm_dup(MPI_COMM_WORLD, &comms[made++]);
    MPI_Comm_dup(MPI_COMM_WORLD, &comms[made++]);
    MPI_Comm_dup_with_info(comms[1], MPI_INFO_NULL, &comms[made++]);
    MPI_Comm_idup(MPI_COMM_WORLD, &comms[made++], &requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);

    /* Nor must one that leaves a rank out. */
    MPI_Comm_split(MPI_COMM_WORLD, rank == 0 ? MPI_UNDEFINED : 0, 0, &own);
    MPI_Comm_split(MPI_COMM_WORLD, 0, rank, &comms[made++]);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &comms[made++]);
    MPI_Comm_create(MPI_COMM_WORLD, group, &comms[made++]);

    /* Nor one that only its members make. */
    if (rank == 1) {
        MPI_Group alone;
        MPI_Group_incl(group, 1, &rank, &alone);
        MPI_Comm_create_group(MPI_COMM_WORLD, alone, 3, &own);
    }
    MPI_Comm_create_group(MPI_COMM_WORLD, group, 3, &comms[made++]);
    MPI_Comm_create_group(MPI_COMM_WORLD, group, 3, &comms[made++]);
    MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){2, 1}, (int[]){0, 0}, 0, &comms[made++]);
    MPI_Cart_sub(comms[made - 1], (int[]){1, 0}, &comms[made]);
    CHECK(made + 1 == COMMS);

    if (rank == 0) {
        for (int i = 0; i < COMMS; i++) MPI_Isend(data, i + 1, MPI_INT, 1, 0, comms[i], &requests[i]);
        MPI_Waitall(COMMS, requests, MPI_STATUSES_IGNORE);
    } else {
        for (int i = COMMS - 1; i >= 0; i--) MPI_Recv(data, COMMS, MPI_INT, 0, 0, comms[i], MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}
