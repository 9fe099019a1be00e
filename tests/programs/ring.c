/* The plainest job: each rank passes 8 ints to the next, 10 times or as often as the argument says. */
#include "common.h"

int main(int argc, char **argv) {
    int rank = start(), size, laps = argc > 1 ? atoi(argv[1]) : 10;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    int out[8] = {rank}, in[8], sum;

    for (int lap = 0; lap < laps; lap++) {
        MPI_Sendrecv(out, 8, MPI_INT, next, 0, in, 8, MPI_INT, previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(in[0] == previous);
    }
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("rank %d of %d: sum %d\n", rank, size, sum);
    return MPI_Finalize();
}
