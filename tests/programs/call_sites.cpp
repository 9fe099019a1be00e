// One MPI function called from three places. The tests find each line by its comment.
#include <mpi.h>

namespace solver {

template <typename T> struct Grid {
    __attribute__((noinline)) T sum(T value) {
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); // site: method
        return value;
    }
};

inline __attribute__((always_inline)) int agree(int flag) {
    MPI_Allreduce(MPI_IN_PLACE, &flag, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD); // site: inlined
    return flag;
}

} // namespace solver

int main() {
    MPI_Init(nullptr, nullptr);
    solver::Grid<double> grid;
    int ones[3] = {1, 1, 1};
    double total = 0;
    for (int step = 0; step < 5; step++) total += grid.sum(1); // site: caller of method
    int agreed = solver::agree(1) + solver::agree(1);
    MPI_Allreduce(MPI_IN_PLACE, ones, 3, MPI_INT, MPI_MIN, MPI_COMM_WORLD); // site: main
    MPI_Finalize();
    return total > 0 && agreed == 2 ? 0 : 1;
}
