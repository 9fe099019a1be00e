/* One message of 2^31 + 2^20 bytes: as a large count, or else as a small count of a large type. */
#define _GNU_SOURCE
#include <sys/mman.h>
#include <unistd.h>

#include "common.h"

static const size_t mebibyte = 1 << 20, size = 2049 * (size_t)(1 << 20);

/* The same mebibyte over and over, since faulting in fresh memory would take most of the test's time. */
static char *large_buffer(void) {
    int memory = memfd_create("buffer", 0);
    char *data = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(data != MAP_FAILED && !ftruncate(memory, mebibyte));
    for (char *part = data; part < data + size; part += mebibyte)
        CHECK(mmap(part, mebibyte, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE, memory, 0) == part);
    return data;
}

int main(void) {
    int rank = start();
    char *data = large_buffer();
    data[size - 1] = rank == 0;

#ifdef LARGE_COUNT
    if (rank == 0) MPI_Send_c(data, size, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv_c(data, size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
#else
    MPI_Datatype block, whole;
    MPI_Type_contiguous(mebibyte, MPI_BYTE, &block);
    MPI_Type_contiguous(2049, block, &whole);
    MPI_Type_commit(&whole);
    if (rank == 0) MPI_Send(data, 1, whole, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(data, 1, whole, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Type_free(&whole);
    MPI_Type_free(&block);
#endif
    CHECK(data[size - 1] == 1);
    return MPI_Finalize();
}
