/* Exchanges messages until it is killed. The file `returned-RANK` always holds how many of its calls have returned. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common.h"

int main(void) {
    int rank = start(), peer = 1 - rank, out[16] = {0}, in[16];
    int file = open(rank ? "returned-1" : "returned-0", O_RDWR | O_CREAT, 0600);
    CHECK(file >= 0 && ftruncate(file, sizeof(long)) == 0);
    volatile long *returned = mmap(NULL, sizeof(long), PROT_WRITE, MAP_SHARED, file, 0);
    CHECK(returned != MAP_FAILED);
    printf("rank %d pid %d\n", rank, getpid());
    fflush(stdout);

    /* Stretches of one tag and of changing tags take both ways through the recorder. */
    for (long call = 0;; *returned = ++call) {
        int tag = call & 64 ? call % 30000 : 0;
        MPI_Sendrecv(out, tag % 16, MPI_INT, peer, tag, in, 16, MPI_INT, peer, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}
