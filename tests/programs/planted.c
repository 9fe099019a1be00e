/* usage: planted all|collectives|chain
 * World rank 1 comes late to one call after another, and world rank 2 waits for it. They are ranks 1 and 0 of a
 * communicator that leaves world rank 0 out. Each prints when it made its call: "CASE WORLD-RANK SECONDS". */
#include <pthread.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "common.h"

enum { WAITER, LATE, DELAY_US = 150000 };
static int world_rank, late, in[2], out[2];
static const int ones[2] = {1, 1}, places[2] = {0, 1};
static MPI_Comm pair;
static MPI_Request request;

static void stamp(const char *name) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    printf("%s %d %ld.%09ld\n", name, world_rank, (long)now.tv_sec, now.tv_nsec);
}

static void plant(const char *name) {
    MPI_Barrier(pair);
    if (late) usleep(DELAY_US);
    stamp(name);
}

static void *receive_in_thread(void *unused) {
    plant("thread");
    if (late) MPI_Send(out, 1, MPI_INT, WAITER, 0, pair);                   // site: thread cause
    if (!late) MPI_Recv(in, 1, MPI_INT, LATE, 0, pair, MPI_STATUS_IGNORE);  // site: thread
    return unused;
}

static void messages(void) {
    plant("recv");
    if (late) MPI_Send(out, 1, MPI_INT, WAITER, 0, pair);                   // site: recv cause
    if (!late) MPI_Recv(in, 1, MPI_INT, LATE, 0, pair, MPI_STATUS_IGNORE);  // site: recv

    if (!late) MPI_Irecv(in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, pair, &request);
    plant("wildcard");
    if (late) MPI_Isend(out, 1, MPI_INT, WAITER, 0, pair, &request);  // site: wildcard cause
    MPI_Wait(&request, MPI_STATUS_IGNORE);                            // site: wildcard

    plant("probe");
    if (late) MPI_Send(out, 1, MPI_INT, WAITER, 0, pair);    // site: probe cause
    if (!late) MPI_Probe(LATE, 0, pair, MPI_STATUS_IGNORE);  // site: probe
    if (!late) MPI_Recv(in, 1, MPI_INT, LATE, 0, pair, MPI_STATUS_IGNORE);

    plant("ssend");
    if (late) MPI_Recv(in, 1, MPI_INT, WAITER, 0, pair, MPI_STATUS_IGNORE);  // site: ssend cause
    if (!late) MPI_Ssend(out, 1, MPI_INT, LATE, 0, pair);                    // site: ssend

    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, receive_in_thread, NULL) && !pthread_join(thread, NULL));
}

static void collectives(void) {
    plant("barrier");
    MPI_Barrier(pair);  // site: barrier
    plant("allreduce");
    MPI_Allreduce(out, in, 1, MPI_INT, MPI_SUM, pair);  // site: allreduce
    plant("bcast");
    MPI_Bcast(in, 1, MPI_INT, LATE, pair);  // site: bcast
    plant("reduce");
    MPI_Reduce(out, in, 1, MPI_INT, MPI_SUM, WAITER, pair);  // site: reduce
}

static void other_collectives(void) {
    MPI_Comm late_first, line;
    MPI_Comm_split(pair, 0, !late, &late_first);
    MPI_Cart_create(pair, 1, (int[]){2}, (int[]){0}, 0, &line);

    plant("scan");
    MPI_Scan(out, in, 1, MPI_INT, MPI_SUM, late_first);  // site: scan
    plant("alltoallv");
    MPI_Alltoallv(out, ones, places, MPI_INT, in, ones, places, MPI_INT, pair);  // site: alltoallv
    plant("neighbours");
    MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, line);  // site: neighbours
    plant("ibcast");
    MPI_Ibcast(in, 1, MPI_INT, LATE, pair, &request);  // site: ibcast cause
    MPI_Wait(&request, MPI_STATUS_IGNORE);             // site: ibcast
}

static void one_sided(void) {
    int *base;
    MPI_Win window;
    MPI_Group both, other;
    MPI_Comm_group(pair, &both);
    MPI_Group_incl(both, 1, (int[]){late ? WAITER : LATE}, &other);

    plant("create");
    MPI_Win_allocate(sizeof *base, sizeof *base, MPI_INFO_NULL, pair, &base, &window);  // site: create

    MPI_Win_fence(0, window);
    if (late) MPI_Put(out, 1, MPI_INT, WAITER, 0, 1, MPI_INT, window);
    plant("fence");
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);  // site: fence

    plant("post");
    if (late) MPI_Win_post(other, 0, window);    // site: post cause
    if (!late) MPI_Win_start(other, 0, window);  // site: post
    if (!late) MPI_Put(out, 1, MPI_INT, LATE, 0, 1, MPI_INT, window);
    late ? MPI_Win_wait(window) : MPI_Win_complete(window);

    late ? MPI_Win_start(other, 0, window) : MPI_Win_post(other, 0, window);
    if (late) MPI_Put(out, 1, MPI_INT, WAITER, 0, 1, MPI_INT, window);
    plant("complete");
    if (late) MPI_Win_complete(window);  // site: complete cause
    if (!late) MPI_Win_wait(window);     // site: complete

    /* The waiter's own window, so that no progress is needed from the sleeping holder. */
    MPI_Barrier(pair);
    if (late) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, WAITER, 0, window);
        MPI_Put(out, 1, MPI_INT, WAITER, 0, 1, MPI_INT, window);
        MPI_Win_flush(WAITER, window);
    }
    plant("lock");
    if (late) MPI_Win_unlock(WAITER, window);                       // site: lock cause
    if (!late) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, WAITER, 0, window);  // site: lock
    if (!late) MPI_Win_unlock(WAITER, window);

    plant("free");
    MPI_Win_free(&window);  // site: free
}

/* Rank 0 works three times as long as the others, and its message passes through rank 1 to rank 2. */
static void chain(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    usleep((world_rank == 0 ? 6 : 2) * DELAY_US);
    stamp("chain");
    if (world_rank == 0) MPI_Send(out, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);  // site: chain
    if (world_rank != 0) MPI_Recv(in, 1, MPI_INT, world_rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (world_rank == 1) MPI_Send(out, 1, MPI_INT, 2, 0, MPI_COMM_WORLD);
}

/* A barrier in which the rank that is left out takes no core from the others. */
static void rejoin(void) {
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; !done; usleep(2000)) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    int provided;
    CHECK(argc == 2);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    late = world_rank == 1;
    if (!strcmp(argv[1], "chain")) {
        chain();
        return MPI_Finalize();
    }

    int all = !strcmp(argv[1], "all");
    MPI_Comm_split(MPI_COMM_WORLD, world_rank == 0 ? MPI_UNDEFINED : 0, -world_rank, &pair);
    if (pair != MPI_COMM_NULL) collectives();
    if (pair != MPI_COMM_NULL && all) {
        messages();
        other_collectives();
        one_sided();
    }
    rejoin();
    if (late) usleep(DELAY_US);
    stamp("finalize");
    return MPI_Finalize();  // site: finalize
}
