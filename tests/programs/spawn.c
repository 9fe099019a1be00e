/* Two ranks spawn a child, which is rank 0 of a world of its own, and send it a message. It answers late, on a
   merged communicator. */
#include <unistd.h>

#include "common.h"

int main(int argc, char **argv) {
    int rank = start(), data = 0;
    MPI_Comm inter, merged;
    MPI_Comm_get_parent(&inter);
    int is_child = inter != MPI_COMM_NULL;
    if (!is_child) {
        CHECK(argc == 1);
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter, MPI_ERRCODES_IGNORE);
        if (rank == 1) MPI_Send(&data, 1, MPI_INT, 0, 0, inter);
    } else {
        MPI_Recv(&data, 1, MPI_INT, 1, 0, inter, MPI_STATUS_IGNORE);
        puts("the child has its message");
    }
    MPI_Intercomm_merge(inter, !is_child, &merged);
    if (is_child) {
        usleep(200000);
        MPI_Send(&data, 1, MPI_INT, 1, 0, merged);
    } else if (rank == 0) {
        MPI_Recv(&data, 1, MPI_INT, 0, 0, merged, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(merged);
    MPI_Comm_free(&merged);
    /* MPICH 5 would let a parent end while the child still connects to it. */
    PMPI_Barrier(inter);
    MPI_Comm_disconnect(&inter);
    return MPI_Finalize();
}
