/* Five ranks split into 2 + 3, join, talk across, and merge with the three first. */
#include "common.h"

int main(void) {
    int rank = start(), left = rank < 2, out[16] = {0}, in[16];
    MPI_Comm half, inter, merged;
    MPI_Comm_split(MPI_COMM_WORLD, left, rank, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, left ? 2 : 0, 99, &inter);

    /* 0 > 4 and 3 > 1, in world ranks. */
    if (rank == 0) MPI_Send(out, 1, MPI_INT, 2, 1, inter);
    if (rank == 3) MPI_Send(out, 2, MPI_INT, 1, 2, inter);
    if (rank == 4 || rank == 1) MPI_Recv(in, 16, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, inter, MPI_STATUS_IGNORE);

    /* World rank 1 is the root. Nobody passes an argument that MPI ignores. */
    int root = rank == 1 ? MPI_ROOT : left ? MPI_PROC_NULL : 1;
    MPI_Bcast(out, 3, MPI_INT, root, inter);
    if (rank == 0) {
        MPI_Gather(NULL, 0, MPI_DATATYPE_NULL, NULL, 0, MPI_DATATYPE_NULL, root, inter);
        MPI_Scatterv(NULL, NULL, NULL, MPI_DATATYPE_NULL, NULL, 0, MPI_DATATYPE_NULL, root, inter);
    } else if (rank == 1) {
        MPI_Gather(NULL, 0, MPI_DATATYPE_NULL, in, 4, MPI_INT, root, inter);
        MPI_Scatterv(out, (int[]){1, 2, 3}, (int[]){0, 4, 8}, MPI_INT, NULL, 0, MPI_DATATYPE_NULL, root, inter);
    } else {
        MPI_Gather(out, 4, MPI_INT, NULL, 0, MPI_DATATYPE_NULL, root, inter);
        MPI_Scatterv(NULL, NULL, NULL, MPI_DATATYPE_NULL, in, rank - 1, MPI_INT, root, inter);
    }
    MPI_Alltoall(out, 5, MPI_INT, in, 5, MPI_INT, inter);

    /* The merged order is 2, 3, 4, 0, 1. So this is 2 > 0. */
    MPI_Intercomm_merge(inter, left, &merged);
    if (rank == 2) MPI_Send(out, 6, MPI_INT, 3, 3, merged);
    if (rank == 0) MPI_Recv(in, 16, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, merged, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
