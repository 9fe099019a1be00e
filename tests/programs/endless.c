/* Three ranks that never end: one is stuck outside MPI, one waits and one polls. */
#include <unistd.h>

#include "common.h"

int main(void) {
    int rank = start(), found = 0;
    for (int i = 0; i < 20000; i++) MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // site: waits
    while (rank == 2 && !found) MPI_Iprobe(0, 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE); // site: polls
    usleep(1000);
    MPI_Send(NULL, 0, MPI_INT, 1, 2, MPI_COMM_WORLD);
    puts("rank 0 is stuck");
    for (;;) pause();
}
