/* Each rank writes to every page of a shared allocation, and keeps it until all have. Build it with `rankscope cc`.
 *
 * usage: folded MEBIBYTES */
#include <smpi/smpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    size_t size = argc > 1 ? (size_t)atoi(argv[1]) << 20 : 0;
    volatile char *memory = SMPI_SHARED_MALLOC(size);
    if (!memory)
        abort();
    for (size_t at = 0; at < size; at += 4096)
        memory[at] = 1;
    MPI_Barrier(MPI_COMM_WORLD);
    if (smpi_process_index() == 0)
        printf("RESULT ok=1\n");
    SMPI_SHARED_FREE((void *)memory);
    MPI_Finalize();
    return 0;
}
