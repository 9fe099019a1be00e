/* Halo exchanges that repeat, in each way that their requests can end. */
#include "common.h"

enum { STEPS = 3000, MANY = 40, LONGEST = 3 };

static int peer, in[MANY][LONGEST], out[LONGEST];
static MPI_Request requests[2 * MANY];
static MPI_Status statuses[2 * MANY];

static void receive(int index, int source, int tag, MPI_Request *request) {
    MPI_Irecv(in[index], LONGEST, MPI_INT, source, tag, MPI_COMM_WORLD, request);
}

static void send(int count, int tag, MPI_Request *request) {
    MPI_Issend(out, count, MPI_INT, peer, tag, MPI_COMM_WORLD, request);
}

/* The array has the receives first, although they begin in turn with the sends. */
static void begin(int pairs, int count) {
    for (int tag = 0; tag < pairs; tag++) {
        receive(tag, peer, tag, &requests[tag]);
        MPI_Isend(out, count, MPI_INT, peer, tag, MPI_COMM_WORLD, &requests[pairs + tag]);
    }
}

static void all_at_once(int pairs, int count) {
    begin(pairs, count);
    MPI_Waitall(2 * pairs, requests, statuses);
    CHECK(statuses[pairs - 1].MPI_TAG == pairs - 1);
}

static void one_by_one(int first) {
    begin(2, 1);
    for (int index = 0; index < 2; index++) MPI_Wait(&requests[index ^ first], MPI_STATUS_IGNORE);
    MPI_Waitall(4, requests, statuses);
}

/* One receive meets another tag each time. */
static void with_wildcards(int tag) {
    receive(0, MPI_ANY_SOURCE, MPI_ANY_TAG, &requests[0]);
    MPI_Send(out, 1, MPI_INT, peer, tag, MPI_COMM_WORLD);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
}

/* A call that takes the ordinary way begins a request between two repeated ones. */
static void mixed(void) {
    receive(0, peer, 0, &requests[0]);
    send(1, 1, &requests[1]);
    receive(1, peer, 1, &requests[2]);
    MPI_Send(out, 2, MPI_INT, peer, 0, MPI_COMM_WORLD);
    MPI_Waitall(3, requests, statuses);
}

int main(void) {
    peer = 1 - start();
    for (int step = 0; step < STEPS; step++) all_at_once(2, 1 + step / 7 % LONGEST);
    for (int step = 0; step < STEPS / 100; step++) all_at_once(step % 2 ? MANY : 26, 1);
    for (int step = 0; step < STEPS; step++) one_by_one(step / 5 % 2);
    for (int step = 0; step < STEPS / 10; step++) with_wildcards(100 + step % 3);
    for (int step = 0; step < STEPS / 10; step++) mixed();
    MPI_Finalize();
    return 0;
}
