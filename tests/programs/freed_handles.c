/* A type and a communicator are freed before the wait, and new objects take over their handles. */
#include "common.h"

static MPI_Datatype ints(int count) {
    MPI_Datatype type;
    MPI_Type_contiguous(count, MPI_INT, &type);
    MPI_Type_commit(&type);
    return type;
}

/* World rank 0 sends to world rank 1, which is `receiver` in the communicator. */
static MPI_Request post(int rank, int *data, MPI_Datatype type, int receiver, int tag, MPI_Comm comm) {
    MPI_Request request;
    if (rank == 0) MPI_Isend(data, 1, type, receiver, tag, comm, &request);
    else MPI_Irecv(data, 1, type, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &request);
    return request;
}

int main(void) {
    int rank = start(), data[2][16] = {{0}};

    /* The later rounds get the handles that the first one's requests held on to. */
    for (int round = 0; round < 3; round++) {
        MPI_Request requests[2];
        for (int i = 0; i < 2; i++) {
            int tag = 2 * round + i + 1, reverse = (round + i) % 2;
            MPI_Datatype type = ints(tag);
            MPI_Comm comm;
            MPI_Comm_split(MPI_COMM_WORLD, 0, reverse ? -rank : rank, &comm);
            requests[i] = post(rank, data[i], type, reverse ? 0 : 1, tag, comm);
            MPI_Type_free(&type);
            MPI_Comm_free(&comm);
        }
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    return MPI_Finalize();
}
