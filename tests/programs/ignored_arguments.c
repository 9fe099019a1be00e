/* Null types and arrays wherever the standard says that MPI ignores them. A tool that reads one aborts the job. */
#include "common.h"

#define NO_TYPE MPI_DATATYPE_NULL
#define WORLD MPI_COMM_WORLD

static int out[64], in[64];
static const int counts[2] = {3, 4}, at[2] = {0, 32};

static void at_the_root(void) {
    MPI_Gather(MPI_IN_PLACE, -1, NO_TYPE, in, 2, MPI_INT, 0, WORLD);
    MPI_Gatherv(MPI_IN_PLACE, -1, NO_TYPE, in, counts, at, MPI_INT, 0, WORLD);
    MPI_Scatter(out, 5, MPI_INT, MPI_IN_PLACE, -1, NO_TYPE, 0, WORLD);
    MPI_Scatterv(out, counts, at, MPI_INT, MPI_IN_PLACE, -1, NO_TYPE, 0, WORLD);
    MPI_Reduce(MPI_IN_PLACE, in, 6, MPI_INT, MPI_SUM, 0, WORLD);
}

static void off_the_root(void) {
    MPI_Gather(out, 2, MPI_INT, NULL, -1, NO_TYPE, 0, WORLD);
    MPI_Gatherv(out, counts[1], MPI_INT, NULL, NULL, NULL, NO_TYPE, 0, WORLD);
    MPI_Scatter(NULL, -1, NO_TYPE, in, 5, MPI_INT, 0, WORLD);
    MPI_Scatterv(NULL, NULL, NULL, NO_TYPE, in, counts[1], MPI_INT, 0, WORLD);
    MPI_Reduce(out, NULL, 6, MPI_INT, MPI_SUM, 0, WORLD);
}

static void in_place(void) {
    const int nines[2] = {9, 9}, tens[2] = {10, 10}, byte_at[2] = {0, 128};
    const MPI_Datatype ints[2] = {MPI_INT, MPI_INT};
    MPI_Allgather(MPI_IN_PLACE, -1, NO_TYPE, in, 7, MPI_INT, WORLD);
    MPI_Allgatherv(MPI_IN_PLACE, -1, NO_TYPE, in, counts, at, MPI_INT, WORLD);
    MPI_Alltoall(MPI_IN_PLACE, -1, NO_TYPE, in, 8, MPI_INT, WORLD);
    MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, NO_TYPE, in, nines, at, MPI_INT, WORLD);
    MPI_Alltoallw(MPI_IN_PLACE, NULL, NULL, NULL, in, tens, byte_at, ints, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, in, 11, MPI_INT, MPI_SUM, WORLD);
}

/* The slot for oneself is empty. MPICH accepts a null type there; Open MPI does not. */
static void empty_slots(int rank) {
    int sizes[2] = {12, 12}, byte_at[2] = {0, 0};
    MPI_Datatype types[2] = {MPI_INT, MPI_INT};
    sizes[rank] = 0;
#ifndef OPEN_MPI
    types[rank] = NO_TYPE;
#endif
    MPI_Alltoallw(out, sizes, byte_at, types, in, sizes, byte_at, types, WORLD);
}

static void no_operand(int rank) {
    MPI_Win window;
    int *base;
    MPI_Win_allocate_shared(64, sizeof(int), MPI_INFO_NULL, WORLD, &base, &window);
    MPI_Win_lock_all(0, window);
    MPI_Get_accumulate(NULL, 0, NO_TYPE, in, 13, MPI_INT, 1 - rank, 0, 13, MPI_INT, MPI_NO_OP, window);
    MPI_Fetch_and_op(NULL, &in[20], MPI_INT, 1 - rank, 0, MPI_NO_OP, window);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

int main(void) {
    int rank = start();
    (rank == 0 ? at_the_root : off_the_root)();
    in_place();
    empty_slots(rank);
    no_operand(rank);
    return MPI_Finalize();
}
