/* Reads the clock for two seconds, and prints the share of that time in which something else had the core. That shows a
 * cost of a fraction of a percent, which the run time of an application would hide in its noise. */
#include <mpi.h>
#include <stdio.h>

int main(void) {
    MPI_Init(NULL, NULL);
    double began = MPI_Wtime(), before = began, lost = 0;
    for (double now; (now = MPI_Wtime()) < began + 2; before = now) {
        if (now - before > 1e-6) lost += now - before;
    }
    printf("%f\n", lost / 2);
    return MPI_Finalize();
}
