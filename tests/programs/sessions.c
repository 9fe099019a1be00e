/* No MPI_Init and no MPI_COMM_WORLD. The communicator has the world's ranks in reverse order. */
#include "common.h"

int main(void) {
    MPI_Session session;
    MPI_Group world, reversed;
    MPI_Comm comm;
    int rank, data[3] = {0};

    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &world);
    MPI_Group_rank(world, &rank);
    MPI_Group_incl(world, 2, (int[]){1, 0}, &reversed);
    MPI_Comm_create_from_group(reversed, "reversed", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);

    if (rank == 0) {
        data[2] = 42;
        MPI_Send(data, 3, MPI_INT, 0, 5, comm);
    } else {
        MPI_Recv(data, 3, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
        CHECK(data[2] == 42);
    }
    MPI_Bcast(data, 2, MPI_INT, 0, comm);

    MPI_Comm_free(&comm);
    MPI_Group_free(&reversed);
    MPI_Group_free(&world);
    return MPI_Session_finalize(&session);
}
