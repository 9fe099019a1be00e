/* usage: mpirun -n 2 callcost CASE ITERATIONS
 * Repeats one pattern of calls. Rank 0 prints its calls, the time of one, and its peak memory. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define WORLD MPI_COMM_WORLD
enum { LARGEST_MESSAGE = 1 << 20 };

static int rank, peer;
static double out = 1, in[2];
static char message[LARGEST_MESSAGE];
static MPI_Win window;

static void null_send(int n) {
    while (n--) MPI_Send(&out, 1, MPI_DOUBLE, MPI_PROC_NULL, 0, WORLD);
}

static void pingpong(int n) {
    while (n--) {
        if (rank == 0) MPI_Send(&out, 1, MPI_DOUBLE, peer, 0, WORLD);
        MPI_Recv(in, 1, MPI_DOUBLE, peer, 0, WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(&out, 1, MPI_DOUBLE, peer, 0, WORLD);
    }
}

static void halo(int n) {
    MPI_Request requests[4];
    while (n--) {
        for (int side = 0; side < 2; side++) MPI_Irecv(&in[side], 1, MPI_DOUBLE, peer, side, WORLD, &requests[side]);
        for (int side = 0; side < 2; side++) MPI_Isend(&out, 1, MPI_DOUBLE, peer, side, WORLD, &requests[2 + side]);
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    }
}

static void allreduce(int n) {
    while (n--) MPI_Allreduce(&out, in, 1, MPI_DOUBLE, MPI_SUM, WORLD);
}

static void put(int n) {
    MPI_Win_lock_all(0, window);
    while (n--) {
        MPI_Put(&out, 1, MPI_DOUBLE, peer, 0, 1, MPI_DOUBLE, window);
        MPI_Win_flush(peer, window);
    }
    MPI_Win_unlock_all(window);
}

/* Polls a receive whose message is sent only afterwards. */
static void test(int n) {
    MPI_Request request;
    int done;
    MPI_Irecv(in, 1, MPI_DOUBLE, peer, 0, WORLD, &request);
    while (n--) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    MPI_Send(&out, 1, MPI_DOUBLE, peer, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Every message has a new tag, and a size that comes again only after `sizes` messages. */
static void vary(int n, int sizes) {
    for (int tag = 0; tag < n; tag++) {
        if (rank == 0) MPI_Send(message, tag % sizes, MPI_BYTE, peer, tag, WORLD);
        MPI_Recv(message, tag % sizes, MPI_BYTE, peer, tag, WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(message, tag % sizes, MPI_BYTE, peer, tag, WORLD);
    }
}

static void new_tags(int n) { vary(n, 1000); }
static void new_sizes_and_tags(int n) { vary(n, LARGEST_MESSAGE); }

/* No MPI: the least that timing a call can cost. */
static void two_clock_reads(int n) {
    while (n--) {
        __builtin_ia32_rdtsc();
        __builtin_ia32_rdtsc();
    }
}

static const struct pattern {
    const char *name;
    void (*repeat)(int);
    int calls;
} patterns[] = {
    {"null", null_send, 1}, {"pingpong", pingpong, 2}, {"halo", halo, 5},     {"allreduce", allreduce, 1},
    {"put", put, 2},        {"test", test, 1},         {"tags", new_tags, 2}, {"sizes", new_sizes_and_tags, 2},
    {"clock", two_clock_reads, 1},
};

static double nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static long peak_kib(void) {
    char line[256];
    long kib = -1;
    FILE *status = fopen("/proc/self/status", "r");
    if (!status) return kib;
    while (fgets(line, sizeof line, status) && sscanf(line, "VmHWM: %ld", &kib) != 1) continue;
    fclose(status);
    return kib;
}

int main(int argc, char **argv) {
    const struct pattern *pattern = NULL;
    for (size_t i = 0; argc == 3 && i < sizeof patterns / sizeof *patterns; i++)
        if (strcmp(argv[1], patterns[i].name) == 0) pattern = &patterns[i];
    if (!pattern) {
        fputs("usage: mpirun -n 2 callcost CASE ITERATIONS\n", stderr);
        return 2;
    }
    int iterations = atoi(argv[2]);
    memset(message, 1, sizeof message);

    double *exposed;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    peer = 1 - rank;
    if (pattern->repeat == put) MPI_Win_allocate(64, sizeof *exposed, MPI_INFO_NULL, WORLD, &exposed, &window);

    pattern->repeat(iterations / 100);
    MPI_Barrier(WORLD);
    double start = nanoseconds();
    pattern->repeat(iterations);
    double elapsed = nanoseconds() - start;
    MPI_Barrier(WORLD);

    if (pattern->repeat == put) MPI_Win_free(&window);
    MPI_Finalize();
    long calls = (long)iterations * pattern->calls;
    if (rank == 0) printf("calls=%ld ns=%.2f peak_kib=%ld\n", calls, elapsed / calls, peak_kib());
    return 0;
}
