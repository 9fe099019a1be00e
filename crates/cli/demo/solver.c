/* The program of `rankscope demo`: heat spreads through a plate, which is cut into one strip for each rank.
 *
 * The strips are equal, but cells near the heater need a costly correction, so the ranks that hold those fall
 * behind. Time is charged by counting operations, so that the demonstration gives the same run everywhere. */
#include <smpi/smpi.h>
#include <stdio.h>
#include <string.h>

enum { ROWS = 32, COLUMNS = 256, STEPS = 60, STEPS_PER_CHECK = 4, HEATER_ROW = 5 * ROWS + 20, REACH = 24 };
static const double FLOPS_PER_CELL = 60, FLOPS_PER_CORRECTION = 150;

/* Rows 0 and ROWS + 1 are copies of the neighbours' edges. */
static double heat[ROWS + 2][COLUMNS], next[ROWS + 2][COLUMNS];
static int rank, ranks;

static void exchange_edges(void) {
    int above = rank > 0 ? rank - 1 : MPI_PROC_NULL, below = rank < ranks - 1 ? rank + 1 : MPI_PROC_NULL;
    MPI_Request requests[4];
    MPI_Irecv(heat[0], COLUMNS, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(heat[ROWS + 1], COLUMNS, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(heat[1], COLUMNS, MPI_DOUBLE, above, 0, MPI_COMM_WORLD, &requests[2]);
    MPI_Isend(heat[ROWS], COLUMNS, MPI_DOUBLE, below, 0, MPI_COMM_WORLD, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

/* Returns the sum of the squared changes. */
static double relax(void) {
    double change = 0, flops = 0;
    for (int row = 1; row <= ROWS; row++) {
        int distance = rank * ROWS + row - 1 - HEATER_ROW, is_near = distance * distance < REACH * REACH;
        for (int column = 1; column < COLUMNS - 1; column++) {
            double *cell = &next[row][column], old = heat[row][column];
            *cell = (heat[row - 1][column] + heat[row + 1][column] + heat[row][column - 1] + heat[row][column + 1]) / 4;
            if (is_near) *cell += 1.0 / (1 + distance * distance) - 1e-9 * old * old * old * old;
            change += (*cell - old) * (*cell - old);
            flops += FLOPS_PER_CELL + is_near * FLOPS_PER_CORRECTION;
        }
    }
    memcpy(heat[1], next[1], ROWS * sizeof heat[0]);
    smpi_execute_flops(flops);
    return change;
}

static double total_change(double change) {
    MPI_Allreduce(MPI_IN_PLACE, &change, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return change;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    double total = 0;
    for (int step = 1; step <= STEPS; step++) {
        exchange_edges();
        double change = relax();
        if (step % STEPS_PER_CHECK == 0) total = total_change(change);
    }
    if (rank == 0) printf("solver: %d steps on %d simulated ranks, last change %.4g\n", STEPS, ranks, total);
    return MPI_Finalize();
}
