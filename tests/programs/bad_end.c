/* Ten exchanges, and then the end that the argument names. Rank 1 waits for a message that never comes. */
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common.h"

static void announce(int rank) {
    printf("rank %d pid %d\n", rank, getpid());
    fflush(stdout);
}

/* The test makes this file once it has seen the other rank inside its call. */
static void wait_for_go(void) {
    while (access("go", F_OK)) usleep(5000);
}

static int die_in_finalize(MPI_Comm comm, int key, void *value, void *state) {
    (void)comm, (void)key, (void)value, (void)state;
    return raise(SIGKILL);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    const char *end = argv[1];
    int rank = start(), peer = 1 - rank, data[2] = {0}, key;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    for (int i = 0; i < 10; i++) MPI_Sendrecv_replace(data, 2, MPI_INT, peer, 0, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

    announce(rank);
    if (rank == 1) MPI_Recv(data, 2, MPI_INT, 0, 77, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // site: rank 1 waits
    if (!strcmp(end, "deadlock")) MPI_Recv(data, 2, MPI_INT, 1, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // site: rank 0 waits

    wait_for_go();
    if (!strcmp(end, "abort")) {
        MPI_Abort(MPI_COMM_WORLD, 3); // site: abort
        pause();
    }
    if (!strcmp(end, "segfault")) raise(SIGSEGV);
    if (!strcmp(end, "exit")) exit(4);
    if (!strcmp(end, "finalize")) {
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, die_in_finalize, &key, NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    }
    if (!strcmp(end, "resume") && rank == 0) MPI_Send(data, 2, MPI_INT, 1, 77, MPI_COMM_WORLD);
    return MPI_Finalize(); // site: finalize
}
