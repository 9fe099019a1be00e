/* Jobs that never end, in the way that the argument names. `waitall` and `polls_in_turn` need three ranks, the others two. */
#include <string.h>
#include <unistd.h>

#include "common.h"

static int in[2], out;

/* Rank 2 is not part of the cycle, though it waits for it, and rank 0 has a request for it. */
static void waitall(int rank) {
    MPI_Request requests[2];
    if (rank == 0) {
        MPI_Irecv(&in[0], 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[0]);
        MPI_Irecv(&in[1], 1, MPI_INT, 2, 0, MPI_COMM_WORLD, &requests[1]);
        MPI_Status statuses[2];
        MPI_Waitall(2, requests, statuses);
    }
    if (rank == 2) MPI_Send(&out, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    MPI_Recv(in, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Both ranks stop sending after a hundred exchanges. */
static void late_waitall(int rank) {
    for (int step = 0;; step++) {
        MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
        MPI_Status statuses[2];
        MPI_Irecv(in, 1, MPI_INT, 1 - rank, 7, MPI_COMM_WORLD, &requests[1]);
        if (step < 100) MPI_Send(&out, 1, MPI_INT, 1 - rank, 7, MPI_COMM_WORLD);
        MPI_Waitall(2, requests, statuses);
    }
}

static void sends(int rank) {
    static char large[1 << 20];
    MPI_Comm reversed = reversed_world(rank, 2);
    MPI_Send(large, sizeof large, MPI_CHAR, rank, 5, reversed); // site: send
}

static void mismatch(int rank) {
    if (rank == 0) {
        MPI_Barrier(MPI_COMM_WORLD); // site: barrier
    } else {
        MPI_Gather(&out, 1, MPI_INT, in, 1, MPI_INT, 1, MPI_COMM_WORLD); // site: gather
    }
}

static void polls(int rank) {
    MPI_Request request;
    MPI_Irecv(in, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request);
    for (int done = 0; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

/* Rank 0 asks in turn about a message from rank 1, which waits for it, and one from rank 2, which computes. */
static void polls_in_turn(int rank) {
    MPI_Request requests[2];
    if (rank == 1) MPI_Recv(in, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 2) sleep(100);
    for (int turn = 0; turn < 2; turn++) MPI_Irecv(&in[turn], 1, MPI_INT, 2 - turn, 0, MPI_COMM_WORLD, &requests[turn]);
    for (int done = 0, turn = 0; !done; turn = 1 - turn) MPI_Test(&requests[turn], &done, MPI_STATUS_IGNORE);
}

/* Rank 0 keeps a lock until it hears from rank 1, which first wants that lock. */
static void lock(int rank) {
    int *memory, value = 0;
    MPI_Win window;
    MPI_Win_allocate(sizeof value, sizeof value, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Put(&value, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    MPI_Win_unlock(0, window);
}

static void receive_on_rank_0(int rank) {
    if (rank == 0) MPI_Recv(in, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // site: receive
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    int rank = start();
    if (!strcmp(argv[1], "waitall")) waitall(rank);
    if (!strcmp(argv[1], "late_waitall")) late_waitall(rank);
    if (!strcmp(argv[1], "sends")) sends(rank);
    if (!strcmp(argv[1], "mismatch")) mismatch(rank);
    if (!strcmp(argv[1], "lock")) lock(rank);
    if (!strcmp(argv[1], "polls")) polls(rank);
    if (!strcmp(argv[1], "polls_in_turn")) polls_in_turn(rank);
    if (!strcmp(argv[1], "finalized")) receive_on_rank_0(rank);
    if (!strcmp(argv[1], "computing")) {
        receive_on_rank_0(rank);
        sleep(100);
    }
    /* Healthy and endless: a snapshot nearly always finds each rank waiting for the other. */
    while (!strcmp(argv[1], "busy")) {
        if (rank == 1) MPI_Recv(in, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&out, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
        receive_on_rank_0(rank);
    }
    return MPI_Finalize();
}
