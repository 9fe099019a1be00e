/* Programs that scale in different ways. Each sleeps in place of computing, so that it takes the same time anywhere.
 *
 * usage: shapes solver|farm|sweep STEPS WORK_MICROSECONDS BYTES
 *
 * solver  The work is shared out, halos pass round a ring behind a part of it, and a sum ends the step.
 * farm    Each rank has the whole work, and rank 0 collects a result from each.
 * sweep   Each rank has the whole work, and a wave crosses a grid of ranks from corner to corner. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static int rank, ranks, bytes;
static char *outgoing, *incoming;

static void work(double microseconds) {
    long nanoseconds = (long)(microseconds * 1000);
    struct timespec length = {nanoseconds / 1000000000, nanoseconds % 1000000000};
    nanosleep(&length, NULL);
}

static void send_to(int peer) { MPI_Send(outgoing, bytes, MPI_CHAR, peer, 0, MPI_COMM_WORLD); }

static void receive_from(int peer) {
    MPI_Recv(incoming, bytes, MPI_CHAR, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void solver(double whole) {
    MPI_Request requests[2];
    double residual = 1;
    MPI_Irecv(incoming, bytes, MPI_CHAR, (rank + ranks - 1) % ranks, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(outgoing, bytes, MPI_CHAR, (rank + 1) % ranks, 0, MPI_COMM_WORLD, &requests[1]);
    work(0.06 * whole / ranks);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    work(0.94 * whole / ranks);
    MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void farm(double each) {
    work(each);
    if (rank > 0)
        send_to(0);
    for (int worker = 1; rank == 0 && worker < ranks; worker++)
        receive_from(worker);
    MPI_Bcast(incoming, 1, MPI_CHAR, 0, MPI_COMM_WORLD);
}

static void sweep(double each) {
    int sides[2] = {0, 0};
    MPI_Dims_create(ranks, 2, sides);
    int width = sides[0], column = rank % width;
    work(each);
    if (column > 0)
        receive_from(rank - 1);
    if (rank >= width)
        receive_from(rank - width);
    work(each / 20);
    if (column + 1 < width)
        send_to(rank + 1);
    if (rank + width < ranks)
        send_to(rank + width);
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (argc < 5) {
        fprintf(stderr, "usage: shapes solver|farm|sweep STEPS WORK_MICROSECONDS BYTES\n");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    bytes = atoi(argv[4]);
    outgoing = calloc(bytes + 1, 1);
    incoming = calloc(bytes + 1, 1);
    if (!outgoing || !incoming)
        abort();
    void (*step)(double) = !strcmp(argv[1], "solver") ? solver : !strcmp(argv[1], "farm") ? farm : sweep;
    for (int left = atoi(argv[2]); left > 0; left--)
        step(atof(argv[3]));
    free(outgoing);
    free(incoming);
    MPI_Finalize();
    return 0;
}
