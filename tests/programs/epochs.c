/* A ring that uses each kind of one-sided epoch in turn, with time between the calls. Rank 1 is slow. */
#include <time.h>

#include "common.h"

enum { COUNT = 1 << 15, ROUNDS = 3 };

static double out[COUNT], in[COUNT];

static void compute(long microseconds) {
    nanosleep(&(struct timespec){.tv_nsec = 1000 * microseconds}, NULL);
}

static MPI_Group group_of(int rank) {
    MPI_Group world, group;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &rank, &group);
    MPI_Group_free(&world);
    return group;
}

int main(void) {
    int rank = start(), size;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    MPI_Group target = group_of(next), origin = group_of(previous);
    double *memory, one = 1, before;
    MPI_Win window;
    MPI_Win_allocate(sizeof out, sizeof *out, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    out[1] = rank;

    for (int round = 0; round < ROUNDS; round++) {
        MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
        compute(rank == 1 ? 9000 : 2000);
        MPI_Put(out, COUNT, MPI_DOUBLE, next, 0, COUNT, MPI_DOUBLE, window);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
        CHECK(memory[1] == previous);

        compute(rank == 1 ? 4000 : 1000);
        MPI_Win_post(origin, 0, window);
        MPI_Win_start(target, 0, window);
        compute(1500);
        MPI_Get(in, COUNT, MPI_DOUBLE, next, 0, COUNT, MPI_DOUBLE, window);
        MPI_Win_complete(window);
        MPI_Win_wait(window);
        CHECK(in[1] == rank);

        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        MPI_Fetch_and_op(&one, &before, MPI_DOUBLE, 0, 0, MPI_SUM, window);
        MPI_Win_flush(0, window);
        compute(2000);
        MPI_Win_unlock(0, window);
        MPI_Sendrecv(out, 100, MPI_DOUBLE, next, 5, in, 100, MPI_DOUBLE, previous, 5, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Win_free(&window);
    MPI_Group_free(&target);
    MPI_Group_free(&origin);
    return MPI_Finalize();
}
