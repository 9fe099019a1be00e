/* Each even rank sends a message to the next rank, which sends it back. It needs an even number of ranks.
 *
 * usage: pingpong ROUND_TRIPS BYTES */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (argc < 3) {
        fprintf(stderr, "usage: pingpong ROUND_TRIPS BYTES\n");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    int trips = atoi(argv[1]), bytes = atoi(argv[2]), partner = rank ^ 1, serves = rank < partner;
    char *ball = calloc((size_t)bytes + 1, 1);
    if (!ball)
        abort();

    double start = MPI_Wtime();
    for (int trip = 0; trip < trips; trip++) {
        if (serves)
            MPI_Send(ball, bytes, MPI_BYTE, partner, 0, MPI_COMM_WORLD);
        MPI_Recv(ball, bytes, MPI_BYTE, partner, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (!serves)
            MPI_Send(ball, bytes, MPI_BYTE, partner, 0, MPI_COMM_WORLD);
    }
    double elapsed = MPI_Wtime() - start;
    if (rank == 0)
        printf("RESULT simtime=%.9f oneway_us=%.4f\n", elapsed, trips > 0 ? elapsed * 1e6 / (2.0 * trips) : 0);

    free(ball);
    MPI_Finalize();
    return 0;
}
