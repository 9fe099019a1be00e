/* Starts itself again with an LD_PRELOAD of its own, and then sleeps for an hour, which only a simulation survives. */
#include "common.h"

#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc > 1 && strcmp(argv[1], "again") == 0) {
        setenv("LD_PRELOAD", "libm.so.6", 1);
        execl(argv[0], argv[0], "", "two words", (char *)NULL);
    }
    int rank = start();
    sleep(3600);
    const char *preload = getenv("LD_PRELOAD");
    printf("rank %d, %d arguments, %.0f s, libm %s\n", rank, argc - 1, MPI_Wtime(), strstr(preload, "libm.so") ? "kept" : "absent");
    MPI_Finalize();
    return 0;
}
