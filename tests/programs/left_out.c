/* Calls functions that a simulation leaves out: first with errors returned, then with errors fatal. */
#include "common.h"

int main(void) {
    char port[MPI_MAX_PORT_NAME];
    int error_class;
    start();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Error_class(MPI_Open_port(MPI_INFO_NULL, port), &error_class);
    CHECK(error_class == MPI_ERR_UNSUPPORTED_OPERATION);

    MPI_Comm children;
    MPI_Comm_spawn("true", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &children, MPI_ERRCODES_IGNORE);
    return MPI_Finalize();
}
