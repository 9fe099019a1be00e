/* MPI_Alltoall, again and again.
 *
 * usage: alltoall ROUNDS DOUBLES_PER_PEER */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (argc < 3) {
        fprintf(stderr, "usage: alltoall ROUNDS DOUBLES_PER_PEER\n");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    int rounds = atoi(argv[1]), share = atoi(argv[2]);
    double *outgoing = calloc((size_t)ranks * share, sizeof(double));
    double *incoming = calloc((size_t)ranks * share, sizeof(double));
    if (!outgoing || !incoming)
        abort();

    double start = MPI_Wtime();
    for (size_t peer = 0; peer < (size_t)ranks; peer++)
        outgoing[peer * share] = rank;
    for (int round = 0; round < rounds; round++)
        MPI_Alltoall(outgoing, share, MPI_DOUBLE, incoming, share, MPI_DOUBLE, MPI_COMM_WORLD);
    size_t last = ranks - 1;
    if (rank == 0)
        printf("RESULT simtime=%.9f ok=%d\n", MPI_Wtime() - start, incoming[last * share] == last);

    free(outgoing);
    free(incoming);
    MPI_Finalize();
    return 0;
}
