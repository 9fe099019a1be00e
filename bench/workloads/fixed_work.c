/* Steps of a fixed amount of arithmetic, each followed by a sum.
 *
 * usage: fixed_work THOUSAND_OPERATIONS_A_STEP */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    double value = 1, sum;
    for (int step = 0; step < 50; step++) {
        for (long left = 1000 * atol(argv[1]); left > 0; left--) value = value * 0.999 + 1;
        MPI_Allreduce(&value, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
