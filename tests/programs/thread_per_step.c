/* Each of 50 steps starts two threads, which exchange a message with the same thread of the other rank. */
#include <mpi.h>
#include <pthread.h>

static int rank;

static void* exchange(void* tag) {
    int mine = rank, theirs;
    MPI_Sendrecv(&mine, 1, MPI_INT, 1 - rank, *(int*)tag, &theirs, 1, MPI_INT, 1 - rank, *(int*)tag,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return NULL;
}

int main(int argc, char** argv) {
    int level, tags[2] = {0, 1};
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 50; step++) {
        pthread_t threads[2];
        for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, exchange, &tags[i]);
        for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
    }
    MPI_Finalize();
    return 0;
}
