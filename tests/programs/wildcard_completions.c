/* Wildcard receives, ended by each of the eight Wait and Test calls with statuses ignored. MPI has cleared the
 * handle by the time a tool could look at it. The message with tag n has n ints. */
#include "common.h"

/* The live request is in the middle, so that indices matter. */
static void complete(int tag, MPI_Request requests[3]) {
    int done = 0, index = 1, indices[3] = {1}, polls = 0;
    switch (tag) {
    case 1: MPI_Wait(&requests[1], MPI_STATUS_IGNORE); break;
    case 2: MPI_Waitany(3, requests, &index, MPI_STATUS_IGNORE); break;
    case 3: MPI_Waitall(3, requests, MPI_STATUSES_IGNORE); break;
    case 4: MPI_Waitsome(3, requests, &done, indices, MPI_STATUSES_IGNORE); break;
    case 5: for (; !done; polls++) MPI_Test(&requests[1], &done, MPI_STATUS_IGNORE); break;
    case 6: for (; !done; polls++) MPI_Testany(3, requests, &index, &done, MPI_STATUS_IGNORE); break;
    case 7: for (; !done; polls++) MPI_Testall(3, requests, &done, MPI_STATUSES_IGNORE); break;
    case 8: for (; !done; polls++) MPI_Testsome(3, requests, &done, indices, MPI_STATUSES_IGNORE); break;
    }
    CHECK(index == 1 && indices[0] == 1 && requests[1] == MPI_REQUEST_NULL);
    if (polls) printf("polls for tag %d: %d\n", tag, polls);
}

int main(void) {
    int rank = start(), data[64] = {0};
    MPI_Comm comm = reversed_world(rank, 2);

    for (int tag = 1; tag <= 8; tag++) {
        if (rank == 1) {
            MPI_Ssend(data, tag, MPI_INT, 1, tag, comm);
        } else {
            MPI_Request requests[3] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
            MPI_Irecv(data, 64, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &requests[1]);
            complete(tag, requests);
        }
    }
    return MPI_Finalize();
}
