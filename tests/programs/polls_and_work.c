/* Fast loops of failed polls with 40 ms of work between them, and after the last one, whose next poll succeeds. */
#include "common.h"
#include "work.h"

int main(void) {
    int rank = start(), done = 0, message = 0;
    MPI_Request request;
    MPI_Status status;
    MPI_Irecv(&message, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &request);
    for (int loop = 0; loop < 3; loop++) {
        for (int poll = 0; poll < 3001; poll++) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        WORK(40);
    }
    for (int poll = 0; !done; poll++) {
        if (poll == 3001) WORK(40);
        MPI_Iprobe(poll < 3001 ? rank : MPI_PROC_NULL, 1, MPI_COMM_WORLD, &done, &status);
    }
    MPI_Send(&rank, 1, MPI_INT, rank, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
