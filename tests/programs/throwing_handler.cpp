// An error handler throws through MPI and through the tool. Later calls must still be seen.
#define OMPI_SKIP_MPICXX // The old C++ bindings make calls of their own as they load.
#include <mpi.h>

#include <cstdio>
#include <stdexcept>

static void throw_error(MPI_Comm *, int *, ...) { throw std::runtime_error("from the handler"); }

int main() {
    int data = 0, caught = 0;
    MPI_Errhandler handler;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_create_errhandler(throw_error, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);

    for (int i = 0; i < 3; i++) {
        try {
            MPI_Send(&data, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
        } catch (const std::runtime_error &) {
            caught++;
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
    std::printf("caught %d\n", caught);
    return MPI_Finalize();
}
