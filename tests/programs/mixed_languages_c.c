/* The C half of mixed_languages.F90. */
#include "common.h"

void start_in_c(void) {
    int peer = 1 - start(), out[2] = {0}, in[2];
    for (int i = 0; i < 7; i++) MPI_Sendrecv(out, 2, MPI_INT, peer, 0, in, 2, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
