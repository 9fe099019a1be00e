/* Fast loops of failed polls that differ only in the caller of the function that polls. */
#include "common.h"

static volatile int found;

__attribute__((noinline)) static void probe(void) {
    int flag;
    MPI_Iprobe(0, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    found += flag;
}

int main(void) {
    start();
    for (volatile int round = 0; round < 10; round++) {
        for (volatile int poll = 0; poll < 301; poll++) probe();
        for (volatile int poll = 0; poll < 203; poll++) probe();
    }
    return MPI_Finalize() || found;
}
