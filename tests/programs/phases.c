/* A start-up, a time loop and an end. `uneven` makes rank 1 work eight times as long in the loop, and `checkpoints`
   adds one every 50 steps. `slowing STEPS` runs a fast loop, then a slow one, and `hangs` then never ends. */
#include <stdlib.h>
#include <string.h>

#include "common.h"
#include "work.h"

static int has(int argc, char **argv, const char *word) {
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], word) == 0) return i;
    return 0;
}

static void exchange(int rank) {
    int out = 0, in = 0;
    MPI_Request request;
    MPI_Irecv(&in, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request);
    MPI_Send(&out, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    int rank = start(), slowing = has(argc, argv, "slowing"), value = 0;
    if (slowing) {
        for (int step = 0, fast = atoi(argv[slowing + 1]); step < fast + 200; step++) {
            if (step >= fast && rank == 1) WORK(5);
            exchange(rank);
        }
        if (has(argc, argv, "hangs")) {
            printf("hanging\n");
            fflush(stdout);
            MPI_Recv(&value, 1, MPI_INT, 1 - rank, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        return MPI_Finalize();
    }
    WORK(has(argc, argv, "brief") ? 1 : 16000);
    for (int step = 0; step < 200; step++) {
        WORK(rank == 1 && has(argc, argv, "uneven") ? 8 : 1);
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        if (step % 50 == 49 && has(argc, argv, "checkpoints")) {
            if (rank == 0) WORK(100);
            MPI_Barrier(MPI_COMM_WORLD);
        }
    }
    return MPI_Finalize();
}
