/* Programs that waste time in the way that the first argument names. */
#include <string.h>
#include <unistd.h>

#include "common.h"
#include "work.h"

static int rank, size;
static double value, other;

static void compute(int milliseconds) { WORK(milliseconds); }

static void reduce(void) {
    MPI_Allreduce(&value, &other, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); // site: reduce
}

/* The last rank takes `extra` milliseconds longer than the others in each step. */
static void steps(int extra) {
    for (int step = 0; step < 3; step++) {
        compute(150 + (rank == size - 1 ? extra : 0));
        reduce(); // site: step
    }
}

static void chain(void) {
    if (rank == 0) compute(400);
    if (rank > 0) MPI_Recv(&value, 1, MPI_DOUBLE, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank < size - 1) MPI_Send(&value, 1, MPI_DOUBLE, rank + 1, 0, MPI_COMM_WORLD); // site: chain
}

static void tiny(void) {
    for (int message = 0; message < 300000; message++) {
        if (rank == 0) MPI_Send(&value, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD); // site: tiny
        if (rank == 1) MPI_Recv(&value, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

/* Polls for many requests that never complete, between short pieces of work. */
static void polling(void) {
    static MPI_Request requests[2000];
    for (int at = 0; at < 2000; at++) MPI_Irecv(&value, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, &requests[at]);
    for (int step = 0, which, found; step < 10000; step++) {
        for (double end = MPI_Wtime() + 5e-6; MPI_Wtime() < end;) continue;
        MPI_Testany(2000, requests, &which, &found, MPI_STATUS_IGNORE); // site: polling
    }
    for (int at = 0; at < 2000; at++) MPI_Cancel(&requests[at]);
    MPI_Waitall(2000, requests, MPI_STATUSES_IGNORE);
}

static void large(void) {
    static char out[1 << 24], in[1 << 24];
    for (int step = 0; step < 50; step++) {
        MPI_Alltoall(out, 1 << 23, MPI_CHAR, in, 1 << 23, MPI_CHAR, MPI_COMM_WORLD); // site: large
    }
}

static void fences(MPI_Win window) {
    for (int step = 0; step < 20000; step++) {
        MPI_Win_fence(0, window); // site: fences
        MPI_Put(&value, 1, MPI_DOUBLE, 1 - rank, 0, 1, MPI_DOUBLE, window);
        MPI_Win_fence(0, window);
    }
}

static void flushes(MPI_Win window) {
    MPI_Win_lock_all(0, window);
    for (int step = 0; step < 200000; step++) {
        MPI_Put(&value, 1, MPI_DOUBLE, 1 - rank, 0, 1, MPI_DOUBLE, window);
        MPI_Win_flush(1 - rank, window); // site: flushes
    }
    MPI_Win_unlock_all(window);
}

static void locks(MPI_Win window) {
    if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) compute(300);
    if (rank == 1) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    if (rank == 1) MPI_Put(&value, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, window);
    MPI_Win_unlock(0, window); // site: locks
}

static void with_window(void (*use)(MPI_Win)) {
    MPI_Win window;
    double *memory;
    MPI_Win_allocate(sizeof value, sizeof value, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    use(window);
    MPI_Win_free(&window);
}

int main(int argc, char **argv) {
    CHECK(argc > 1);
    rank = start();
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (!strcmp(argv[1], "steps")) steps(argc > 2 ? atoi(argv[2]) : 0);
    if (!strcmp(argv[1], "chain")) chain();
    if (!strcmp(argv[1], "tiny")) tiny();
    if (!strcmp(argv[1], "polling")) polling();
    if (!strcmp(argv[1], "large")) large();
    if (!strcmp(argv[1], "fences")) with_window(fences);
    if (!strcmp(argv[1], "flushes")) with_window(flushes);
    if (!strcmp(argv[1], "locks")) with_window(locks);
    return MPI_Finalize();
}
