/* With an argument, it opens a port and waits for five messages. Without, it connects to that port and sends them late. */
#include <unistd.h>

#include "common.h"

int main(int argc, char **argv) {
    (void)argv;
    char port[MPI_MAX_PORT_NAME] = {0};
    int data = start();
    MPI_Comm other;
    if (argc > 1) {
        MPI_Open_port(MPI_INFO_NULL, port);
        CHECK(symlink(port, "port") == 0);
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
        for (int i = 0; i < 5; i++) MPI_Recv(&data, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
    } else {
        while (readlink("port", port, sizeof port - 1) < 0) usleep(10000);
        MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
        for (int i = 0; i < 5; i++) {
            usleep(100000);
            MPI_Send(&data, 1, MPI_INT, 0, 0, other);
        }
    }
    MPI_Barrier(other);
    MPI_Comm_disconnect(&other);
    return MPI_Finalize();
}
