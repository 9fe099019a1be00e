/* MPI_Pcontrol(2) writes out what has been recorded: the run's files are larger as soon as it returns. */
#include <glob.h>
#include <sys/stat.h>

#include "common.h"

static long bytes_in_run(void) {
    glob_t files;
    struct stat file;
    long bytes = 0;
    if (glob("run/*", 0, NULL, &files)) return 0;
    for (size_t i = 0; i < files.gl_pathc; i++) bytes += stat(files.gl_pathv[i], &file) ? 0 : file.st_size;
    globfree(&files);
    return bytes;
}

int main(void) {
    start();
    for (int round = 0; round < 5; round++) {
        long before = bytes_in_run();
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Pcontrol(2);
        CHECK(bytes_in_run() > before);
    }
    return MPI_Finalize();
}
