/* Every way to write a file, each with its own number of ints. MPI-IO calls MPI itself, which must stay unseen. */
#include "common.h"
#include "large_count.h"

#define IGNORE MPI_STATUS_IGNORE

/* With an argument, it leaves out the non-blocking collective writes, which crash Open MPI's copy of ROMIO. */
int main(int argc, char **argv) {
    (void)argv;
    int rank = start(), out[16], in[16] = {0};
    MPI_Offset mine = 4096 * (rank + 1);
    MPI_Request request;
    MPI_File file;
    for (int i = 0; i < 16; i++) out[i] = 100 + rank;

    CHECK(!MPI_File_open(MPI_COMM_WORLD, "file_io.data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                         MPI_INFO_NULL, &file));
    MPI_File_seek(file, mine + 1024, MPI_SEEK_SET);
    SIZED(MPI_File_write)(file, out, 1, MPI_INT, IGNORE);
    SIZED(MPI_File_write_all)(file, out, 2, MPI_INT, IGNORE);
    SIZED(MPI_File_write_at)(file, mine, out, 3, MPI_INT, IGNORE);
    SIZED(MPI_File_write_at_all)(file, mine, out, 4, MPI_INT, IGNORE);
    SIZED(MPI_File_write_shared)(file, out, 5, MPI_INT, IGNORE);
    SIZED(MPI_File_write_ordered)(file, out, 6, MPI_INT, IGNORE);

    SIZED(MPI_File_iwrite)(file, out, 7, MPI_INT, &request);
    MPI_Wait(&request, IGNORE);
    if (argc == 1) SIZED(MPI_File_iwrite_all)(file, out, 8, MPI_INT, &request);
    MPI_Wait(&request, IGNORE);
    SIZED(MPI_File_iwrite_at)(file, mine, out, 9, MPI_INT, &request);
    MPI_Wait(&request, IGNORE);
    if (argc == 1) SIZED(MPI_File_iwrite_at_all)(file, mine, out, 10, MPI_INT, &request);
    MPI_Wait(&request, IGNORE);
    SIZED(MPI_File_iwrite_shared)(file, out, 11, MPI_INT, &request);
    MPI_Wait(&request, IGNORE);

    SIZED(MPI_File_write_all_begin)(file, out, 12, MPI_INT);
    MPI_File_write_all_end(file, out, IGNORE);
    SIZED(MPI_File_write_at_all_begin)(file, mine, out, 13, MPI_INT);
    MPI_File_write_at_all_end(file, out, IGNORE);
    SIZED(MPI_File_write_ordered_begin)(file, out, 14, MPI_INT);
    MPI_File_write_ordered_end(file, out, IGNORE);

    MPI_File_sync(file);
    SIZED(MPI_File_read_at)(file, mine, in, 1, MPI_INT, IGNORE);
    SIZED(MPI_File_read_at_all)(file, mine, in, 13, MPI_INT, IGNORE);
    CHECK(in[12] == 100 + rank);
    MPI_Offset size;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_get_size(file, &size);
    SIZED(MPI_File_read_at)(file, size - 8, in, 16, MPI_INT, IGNORE); /* It gets two ints. */
    MPI_File_close(&file);
    return MPI_Finalize();
}
