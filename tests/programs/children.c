/* A rank starts processes that are not ranks. They inherit the tool, and the forked ones its state too. */
#include <errno.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

static void fork_and_exit(void) {
    int status, initialized;
    pid_t child = fork();
    if (child == 0) {
        MPI_Initialized(&initialized);
        exit(7); /* Not _exit: the tool's exit handlers must be harmless here. */
    }
    /* Any child, so that one of the tool's would be noticed. */
    CHECK(wait(&status) == child && WEXITSTATUS(status) == 7);
    CHECK(waitpid(-1, &status, WNOHANG) == -1 && errno == ECHILD);
}

int main(void) {
    char line[16];
    fork_and_exit();
    start();
    MPI_Barrier(MPI_COMM_WORLD);

    CHECK(system("LD_BIND_NOW=1 /bin/true") == 0);
    FILE *pipe = popen("echo hello 2>&1", "r");
    CHECK(pipe && fgets(line, sizeof line, pipe) && !strcmp(line, "hello\n"));
    CHECK(pclose(pipe) == 0);
    fork_and_exit();

    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
