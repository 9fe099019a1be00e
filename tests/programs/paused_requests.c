/* Requests that cross the edges of a pause on the receiver. The n-th message has n ints, all on one channel. */
#include "common.h"

static MPI_Request post(int *data) {
    MPI_Request request;
    MPI_Irecv(data, 4, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
    return request;
}

int main(void) {
    int rank = start(), data[4][4] = {{0}};
    if (rank == 0) {
        for (int count = 1; count <= 4; count++) MPI_Send(data[0], count, MPI_INT, 1, 0, MPI_COMM_WORLD);
    } else {
        MPI_Request ends_inside = post(data[0]);
        MPI_Pcontrol(0);
        MPI_Request all_inside = post(data[1]), begins_inside = post(data[2]);
        MPI_Wait(&ends_inside, MPI_STATUS_IGNORE);
        MPI_Wait(&all_inside, MPI_STATUS_IGNORE);
        MPI_Pcontrol(1);
        MPI_Recv(data[3], 4, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Wait(&begins_inside, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}
