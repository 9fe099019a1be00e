/* Another PMPI tool, to be preloaded. It counts exchanges, and adds them up with a call of its own. */
#include <mpi.h>
#include <stdio.h>

static int exchanges;

int MPI_Sendrecv(const void *out, int out_count, MPI_Datatype out_type, int target, int out_tag, void *in, int in_count,
                 MPI_Datatype in_type, int source, int in_tag, MPI_Comm comm, MPI_Status *status) {
    exchanges++;
    return PMPI_Sendrecv(out, out_count, out_type, target, out_tag, in, in_count, in_type, source, in_tag, comm, status);
}

int MPI_Finalize(void) {
    PMPI_Allreduce(MPI_IN_PLACE, &exchanges, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    printf("the second tool saw %d exchanges\n", exchanges);
    return PMPI_Finalize();
}
