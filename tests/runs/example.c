/* Makes one of each kind of operation that a run can hold. With an argument, it pauses and then deadlocks.
 *
 * The stored runs name the lines of this file, so add to it only at its end. */
#include <mpe.h>
#include <mpi.h>

enum { HALO = 1, SOLVE = 3, CHECKPOINT = 5 };

static int rank, ranks, next, previous;
static double out[128], in[128];

static void begin(void) {
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    next = (rank + 1) % ranks;
    previous = (rank + ranks - 1) % ranks;
    MPE_Describe_state(HALO, HALO + 1, "halo", "orange");
    MPE_Describe_state(SOLVE, SOLVE + 1, "solve", "#0a141e");
    MPE_Describe_event(CHECKPOINT, "checkpoint", "blue");
}

static void halo(void) {
    MPI_Request request;
    MPE_Log_event(HALO, 0, 0);
    MPI_Irecv(in, 100, MPI_DOUBLE, MPI_ANY_SOURCE, 7, MPI_COMM_WORLD, &request);
    MPI_Send(out, 100, MPI_DOUBLE, next, 7, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPE_Log_event(HALO + 1, 0, 0);
}

static void rare_messages(void) {
    MPI_Request request;
    int found;
    MPI_Issend(out, 3, MPI_INT, next, 8, MPI_COMM_WORLD, &request);
    MPI_Probe(previous, 8, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(in, 3, MPI_INT, previous, 8, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    MPI_Irecv(in, 1, MPI_INT, previous, 9, MPI_COMM_WORLD, &request);
    for (int poll = 0; poll < 5; poll++) MPI_Test(&request, &found, MPI_STATUS_IGNORE);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPE_Log_send(next, 8, 12);
}

static void collectives(void) {
    MPI_Comm reversed;
    MPI_Request request;
    int counts[] = {1, 2, 3}, starts[] = {0, 8, 16};
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    MPE_Log_event(SOLVE, 0, 0);
    MPI_Bcast(out, 5, MPI_DOUBLE, 0, reversed);
    MPI_Scan(out, in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    MPI_Scatterv(out, counts, starts, MPI_INT, in, counts[rank], MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Iallreduce(out, in, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPE_Log_event(SOLVE + 1, 0, 0);
    MPI_Comm_free(&reversed);
}

static void one_sided(void) {
    MPI_Win window;
    double *base;
    MPI_Win_allocate(sizeof in, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, 8, MPI_DOUBLE, next, 0, 8, MPI_DOUBLE, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, window);
    MPI_Get(in, 4, MPI_DOUBLE, next, 0, 4, MPI_DOUBLE, window);
    MPI_Win_unlock(next, window);
    MPI_Win_free(&window);
}

static void checkpoint(void) {
    MPI_File file;
    MPE_Log_event(CHECKPOINT, 42, 0);
    MPI_File_open(MPI_COMM_WORLD, "checkpoint", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at(file, 48 * rank, out, 6, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
}

static void deadlock(void) {
    MPI_Pcontrol(0);
    halo();
    MPI_Pcontrol(1);
    MPI_Recv(in, 1, MPI_INT, previous, 11, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void end(void) {
    MPI_Finalize();
}

int main(int argc, char **argv) {
    (void)argv;
    begin();
    for (int step = 0; step < 3; step++) halo();
    if (argc > 1) deadlock();
    rare_messages();
    collectives();
    one_sided();
    checkpoint();
    end();
    return 0;
}
