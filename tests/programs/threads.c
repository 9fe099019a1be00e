/* Eight threads a rank post 50 sends and 50 receives each. Eight other threads complete them. */
#include <pthread.h>
#include <stdint.h>

#include "common.h"

enum { THREADS = 8, MESSAGES = 50 };
static int peer, out[THREADS], in[THREADS][MESSAGES][THREADS];
static MPI_Request requests[THREADS][2 * MESSAGES];

/* Thread t sends t + 1 ints with tag t. */
static void *post(void *argument) {
    int thread = (intptr_t)argument;
    for (int i = 0; i < MESSAGES; i++) {
        MPI_Irecv(in[thread][i], THREADS, MPI_INT, MPI_ANY_SOURCE, thread, MPI_COMM_WORLD, &requests[thread][2 * i]);
        MPI_Isend(out, thread + 1, MPI_INT, peer, thread, MPI_COMM_WORLD, &requests[thread][2 * i + 1]);
    }
    return NULL;
}

static void *complete(void *argument) {
    int poster = (intptr_t)argument;
    for (int i = 0; i < 2 * MESSAGES; i++) MPI_Wait(&requests[poster][i], MPI_STATUS_IGNORE);
    return NULL;
}

static void in_threads(void *(*work)(void *)) {
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++) CHECK(!pthread_create(&threads[i], NULL, work, (void *)i));
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

int main(void) {
    int provided, rank;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    CHECK(provided == MPI_THREAD_MULTIPLE);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    peer = 1 - rank;
    in_threads(post);
    in_threads(complete);
    return MPI_Finalize();
}
