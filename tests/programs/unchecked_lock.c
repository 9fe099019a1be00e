/* Rank 0 holds a lock with MPI_MODE_NOCHECK until rank 1 has written under an exclusive one, as the `event wait` of
 * coarrays does. The assertion is false, but real MPIs take no lock for it, so the program ends. */
#include <unistd.h>

#include "common.h"

int main(void) {
    int rank = start(), one = 1;
    volatile int *event;
    MPI_Win window;
    MPI_Win_allocate(sizeof *event, sizeof *event, MPI_INFO_NULL, MPI_COMM_WORLD, (void *)&event, &window);
    *event = 0;
    for (int posts = 1; posts <= 2; posts++) {
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0) {
            posts == 1 ? MPI_Win_lock_all(MPI_MODE_NOCHECK, window) : MPI_Win_lock(MPI_LOCK_SHARED, 0, MPI_MODE_NOCHECK, window);
            for (int polls = 0; *event < posts; polls++) {
                CHECK(polls < 100000);
                MPI_Win_sync(window);
                MPI_Win_flush(0, window);
            }
            posts == 1 ? MPI_Win_unlock_all(window) : MPI_Win_unlock(0, window);
        } else {
            usleep(1000);
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
            MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, window);
            MPI_Win_unlock(0, window);
        }
    }
    MPI_Win_free(&window);
    return MPI_Finalize();
}
