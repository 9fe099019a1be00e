/* Every collective once, each with a size of its own, on three ranks in reverse order. The root is world rank 2. */
#include "common.h"
#include "forms.h"

enum { ROOT = 0 };
static int out[300], in[300];

static void regular(char form, MPI_Comm comm) {
    COLLECTIVE(form, Bcast, Ibcast, in, 2, MPI_INT, ROOT, comm);
    COLLECTIVE(form, Reduce, Ireduce, out, in, 3, MPI_INT, MPI_SUM, ROOT, comm);
    COLLECTIVE(form, Allreduce, Iallreduce, out, in, 5, MPI_INT, MPI_SUM, comm);
    CHECK(in[4] == 0 + 1 + 2);
    COLLECTIVE(form, Scan, Iscan, out, in, 7, MPI_INT, MPI_SUM, comm);
    COLLECTIVE(form, Exscan, Iexscan, out, in, 11, MPI_INT, MPI_SUM, comm);
    COLLECTIVE(form, Gather, Igather, out, 13, MPI_INT, in, 13, MPI_INT, ROOT, comm);
    starts = 1; /* MPICH 4.0 and Intel MPI fail in the second start of a scatter. */
    COLLECTIVE(form, Scatter, Iscatter, out, 17, MPI_INT, in, 17, MPI_INT, ROOT, comm);
    starts = 2;
    COLLECTIVE(form, Allgather, Iallgather, out, 19, MPI_INT, in, 19, MPI_INT, comm);
    COLLECTIVE(form, Alltoall, Ialltoall, out, 23, MPI_INT, in, 23, MPI_INT, comm);
    CHECK(in[0] == 0 && in[23] == 1 && in[46] == 2);
    COLLECTIVE(form, Reduce_scatter_block, Ireduce_scatter_block, out, in, 29, MPI_INT, MPI_SUM, comm);
}

static void irregular(char form, MPI_Comm comm, int me) {
    const offset_type at[3] = {0, 100, 200};
    const count_type gather[3] = {31, 32, 33}, scatter[3] = {37, 0, 39}, allgather[3] = {41, 0, 43}, reduce[3] = {4, 0, 6};
    COLLECTIVE(form, Gatherv, Igatherv, out, gather[me], MPI_INT, in, gather, at, MPI_INT, ROOT, comm);
    COLLECTIVE(form, Scatterv, Iscatterv, out, scatter, at, MPI_INT, in, scatter[me], MPI_INT, ROOT, comm);
    COLLECTIVE(form, Allgatherv, Iallgatherv, out, allgather[me], MPI_INT, in, allgather, at, MPI_INT, comm);
    COLLECTIVE(form, Reduce_scatter, Ireduce_scatter, out, in, reduce, MPI_INT, MPI_SUM, comm);

    /* Rank i sends 10 i + j elements to rank j. In Alltoallw, those for rank 1 are shorts. */
    count_type sent[3], received[3];
    MPI_Datatype sent_types[3], received_types[3];
    for (int other = 0; other < 3; other++) {
        sent[other] = 10 * me + other;
        received[other] = 10 * other + me;
        sent_types[other] = other == 1 ? MPI_SHORT : MPI_INT;
        received_types[other] = me == 1 ? MPI_SHORT : MPI_INT;
    }
    COLLECTIVE(form, Alltoallv, Ialltoallv, out, sent, at, MPI_INT, in, received, at, MPI_INT, comm);
    COLLECTIVE(form, Alltoallw, Ialltoallw, out, sent, at, sent_types, in, received, at, received_types, comm);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    int rank = start(), me = 2 - rank;
    char form = argv[1][0];
    MPI_Comm comm = reversed_world(rank, 3);
    for (int i = 0; i < 300; i++) out[i] = me;

    IN_FORM(form, MPI_Barrier, MPI_Ibarrier, BARRIER_INIT, comm);
    regular(form, comm);
    irregular(form, comm, me);
    return MPI_Finalize();
}
