/* Asks for the thread level that the argument names, and at `serialized` takes turns between two threads. */
#include <pthread.h>
#include <string.h>

#include "common.h"

static MPI_Request request = MPI_REQUEST_NULL;

static void *wait_for_request(void *unused) {
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return unused;
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    int serialized = !strcmp(argv[1], "serialized"), provided, queried, rank, data = 0;
    int wanted = serialized ? MPI_THREAD_SERIALIZED : !strcmp(argv[1], "funneled") ? MPI_THREAD_FUNNELED : MPI_THREAD_SINGLE;
    MPI_Init_thread(&argc, &argv, wanted, &provided);
    MPI_Query_thread(&queried);
    CHECK(provided == wanted && queried == wanted);

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) MPI_Issend(&data, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &request);
    if (rank == 1) MPI_Irecv(&data, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
    if (serialized) {
        pthread_t thread;
        CHECK(!pthread_create(&thread, NULL, wait_for_request, NULL));
        pthread_join(thread, NULL);
    } else {
        wait_for_request(NULL);
    }
    return MPI_Finalize();
}
