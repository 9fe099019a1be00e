/* A halo exchange on a periodic grid of ranks, and an MPI_Allreduce, in each step.
 *
 * usage: stencil STEPS HALO_DOUBLES [SKEW]
 *
 * With a SKEW of 1 each rank sends between half and all of the halo, so that transfers end at different times. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { EAST, WEST, NORTH, SOUTH, SIDES };

/* The width of the squarest grid of exactly this many ranks. */
static int grid_width(int ranks) {
    int width = 1;
    for (int divisor = 2; divisor * divisor <= ranks; divisor++)
        if (ranks % divisor == 0)
            width = divisor;
    return width;
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (argc < 3) {
        fprintf(stderr, "usage: stencil STEPS HALO_DOUBLES [SKEW]\n");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    int steps = atoi(argv[1]), halo = atoi(argv[2]), sent = halo;
    if (argc > 3 && atoi(argv[3]) && halo > 1)
        sent -= (int)((rank * 2654435761u >> 8) % (halo / 2));

    int width = grid_width(ranks), column = rank % width, row_start = rank - column;
    int neighbours[SIDES] = {
        [EAST] = row_start + (column + 1) % width,
        [WEST] = row_start + (column + width - 1) % width,
        [NORTH] = (rank + width) % ranks,
        [SOUTH] = (rank + ranks - width) % ranks,
    };
    double *outgoing = calloc((size_t)SIDES * halo, sizeof(double));
    double *incoming = calloc((size_t)SIDES * halo, sizeof(double));
    if (!outgoing || !incoming)
        abort();

    double total = 0, start = MPI_Wtime();
    for (int step = 0; step < steps; step++) {
        MPI_Request requests[2 * SIDES];
        /* A message's tag is the side that it leaves by. */
        for (int side = 0; side < SIDES; side++)
            MPI_Irecv(&incoming[side * halo], halo, MPI_DOUBLE, neighbours[side], side ^ 1, MPI_COMM_WORLD,
                      &requests[side]);
        for (int side = 0; side < SIDES; side++) {
            outgoing[side * halo] = rank + step;
            MPI_Isend(&outgoing[side * halo], sent, MPI_DOUBLE, neighbours[side], side, MPI_COMM_WORLD,
                      &requests[SIDES + side]);
        }
        MPI_Waitall(2 * SIDES, requests, MPI_STATUSES_IGNORE);
        double heard = 0;
        for (int side = 0; side < SIDES; side++)
            heard += incoming[side * halo];
        MPI_Allreduce(&heard, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    double expected = (double)SIDES * ranks * ((ranks - 1) / 2.0 + steps - 1);
    if (rank == 0)
        printf("RESULT simtime=%.9f ok=%d\n", MPI_Wtime() - start, total == expected);

    free(outgoing);
    free(incoming);
    MPI_Finalize();
    return 0;
}
