/* Prints what a careless tool would change: states, return codes, errno, statuses and calls to error handlers. */
#include <errno.h>

#include "common.h"

static int handled;

static void count_error(MPI_Comm *comm, int *code, ...) {
    (void)comm, (void)code;
    handled++;
}

static int class_of(int code) {
    int error_class;
    MPI_Error_class(code, &error_class);
    return error_class;
}

static void print_state(const char *when) {
    int initialized, finalized;
    MPI_Initialized(&initialized);
    MPI_Finalized(&finalized);
    printf("%s: initialized %d, finalized %d\n", when, initialized, finalized);
}

/* Enough calls for the tool to fill its buffers and make system calls. */
static void keep_errno(void) {
    for (int i = 0; i < 50000; i++) {
        errno = 1234;
        MPI_Send(&i, 1, MPI_INT, MPI_PROC_NULL, i % 30000, MPI_COMM_WORLD);
        CHECK(errno == 1234);
    }
}

/* MPICH 5 returns MPI_SUCCESS from these once a handler of the user's has run. */
static void pass_bad_arguments(MPI_Errhandler handler) {
    int data[1] = {0};
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);

    printf("bad rank: %d\n", class_of(MPI_Ssend(data, 1, MPI_INT, 99, 0, MPI_COMM_WORLD)));
    printf("bad type: %d\n", class_of(MPI_Ssend(data, 1, MPI_DATATYPE_NULL, 0, 0, MPI_COMM_WORLD)));
    printf("bad count: %d\n", class_of(MPI_Ssend(data, -1, MPI_INT, 0, 0, MPI_COMM_WORLD)));
    printf("bad communicator: %d\n", class_of(MPI_Ssend(data, 1, MPI_INT, 0, 0, MPI_COMM_NULL)));
    printf("bad root: %d\n", class_of(MPI_Bcast(data, 1, MPI_INT, 99, MPI_COMM_WORLD)));
    printf("no request: %d\n", class_of(MPI_Wait(NULL, MPI_STATUS_IGNORE)));
}

/* The first message is truncated, and gone all the same. */
static void truncate_message(int rank) {
    int data[4] = {0};
    if (rank == 0) {
        MPI_Send(data, 4, MPI_INT, 1, 0, MPI_COMM_WORLD);
        MPI_Send(data, 2, MPI_INT, 1, 0, MPI_COMM_WORLD);
    } else {
        MPI_Status status = {.MPI_ERROR = 4321};
        CHECK(class_of(MPI_Recv(data, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)) == MPI_ERR_TRUNCATE);
        MPI_Recv(data, 4, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        printf("status: source %d, tag %d, error %d\n", status.MPI_SOURCE, status.MPI_TAG, status.MPI_ERROR);
    }
}

int main(void) {
    int level;
    setvbuf(stdout, NULL, _IOLBF, 0);
    print_state("before");
    int rank = start();
    print_state("during");
    MPI_Query_thread(&level);
    printf("thread level %d\n", level);

    double before = MPI_Wtime();
    CHECK(MPI_Wtick() > 0 && MPI_Wtime() >= before);
    keep_errno();

    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(count_error, &handler);
    pass_bad_arguments(handler);
    pass_bad_arguments(MPI_ERRORS_RETURN);
    truncate_message(rank);
    printf("rank %d handled %d errors\n", rank, handled);
    MPI_Finalize();
    print_state("after");
    return 0;
}
