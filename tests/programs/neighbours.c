/* Every neighbourhood collective on each kind of topology, on three ranks in reverse order. */
#include "common.h"
#include "forms.h"

/* In the v and w forms, rank i sends i + 2 j + 1 elements to rank j. */
static void exchange(char form, MPI_Comm comm, int me, const int sources[2], const int targets[2]) {
    static int out[64], in[64];
    const offset_type at[2] = {0, 32};
    const MPI_Aint byte_at[2] = {0, 128};
    const MPI_Datatype shorts[2] = {MPI_SHORT, MPI_SHORT};
    count_type gathered[2], sent[2], received[2];
    for (int i = 0; i < 2; i++) {
        /* Counts for MPI_PROC_NULL are not zero, and must not be added up. */
        gathered[i] = sources[i] < 0 ? 9 : 5 + sources[i];
        sent[i] = targets[i] < 0 ? 9 : me + 2 * targets[i] + 1;
        received[i] = sources[i] < 0 ? 9 : sources[i] + 2 * me + 1;
    }
    COLLECTIVE(form, Neighbor_allgather, Ineighbor_allgather, out, 2, MPI_INT, in, 2, MPI_INT, comm);
    COLLECTIVE(form, Neighbor_alltoall, Ineighbor_alltoall, out, 3, MPI_INT, in, 3, MPI_INT, comm);
    COLLECTIVE(form, Neighbor_allgatherv, Ineighbor_allgatherv, out, 5 + me, MPI_INT, in, gathered, at, MPI_INT, comm);
    COLLECTIVE(form, Neighbor_alltoallv, Ineighbor_alltoallv, out, sent, at, MPI_INT, in, received, at, MPI_INT, comm);
    COLLECTIVE(form, Neighbor_alltoallw, Ineighbor_alltoallw, out, sent, byte_at, shorts, in, received, byte_at, shorts,
               comm);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    int rank = start(), me = 2 - rank;
    char form = argv[1][0];
    MPI_Comm reversed = reversed_world(rank, 3), comm;

    /* A line, 0 - 1 - 2, whose ends have MPI_PROC_NULL as a neighbour. */
    const int line[3][2] = {{-1, 1}, {0, 2}, {1, -1}};
    MPI_Cart_create(reversed, 1, (int[]){3}, (int[]){0}, 0, &comm);
    exchange(form, comm, me, line[me], line[me]);

    /* A star around rank 0. */
    const int star[3][2] = {{2, 1}, {0, -1}, {0, -1}};
    MPI_Graph_create(reversed, 3, (int[]){2, 3, 4}, (int[]){2, 1, 0, 0}, 0, &comm);
    exchange(form, comm, me, star[me], star[me]);

    /* One-way edges: 0 > 1, 0 > 2, 1 > 2 and 2 > 0. */
    const int sources[3][2] = {{2, -1}, {0, -1}, {0, 1}}, targets[3][2] = {{1, 2}, {2, -1}, {0, -1}}, weights[2] = {1, 1};
    MPI_Dist_graph_create_adjacent(reversed, me == 2 ? 2 : 1, sources[me], weights, me == 0 ? 2 : 1, targets[me], weights,
                                   MPI_INFO_NULL, 0, &comm);
    exchange(form, comm, me, sources[me], targets[me]);
    return MPI_Finalize();
}
