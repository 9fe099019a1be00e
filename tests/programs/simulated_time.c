/* What a simulated rank's clocks read, in the way that the argument names. Rank 0 prints `name=seconds` lines. */
#include <string.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "common.h"

static int rank;

static void show(const char *name, double seconds) {
    if (rank == 0) printf("%s=%.9f\n", name, seconds);
}

static double read_clock(clockid_t id) {
    struct timespec now;
    clock_gettime(id, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static double time_of_day(void) {
    struct timeval now;
    gettimeofday(&now, NULL);
    return now.tv_sec + now.tv_usec / 1e6;
}

/* Rank 1 sleeps for more than an hour, and rank 0 waits for it. */
static void sleeps(void) {
    double mpi = MPI_Wtime(), monotonic = read_clock(CLOCK_MONOTONIC), day = time_of_day();
    time_t whole = time(NULL);
    if (rank == 1) {
        sleep(4000);
        usleep(250000);
        nanosleep(&(struct timespec){1, 500000000}, NULL);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    show("wtime", MPI_Wtime() - mpi);
    show("clock_gettime", read_clock(CLOCK_MONOTONIC) - monotonic);
    show("gettimeofday", time_of_day() - day);
    show("time", time(NULL) - whole);
}

/* Each rank uses 50 ms of the real processor. */
static void computes(void) {
    double began = MPI_Wtime(), used = read_clock(CLOCK_THREAD_CPUTIME_ID), until = used + 0.05;
    while (read_clock(CLOCK_THREAD_CPUTIME_ID) < until) continue;
    show("used", read_clock(CLOCK_THREAD_CPUTIME_ID) - used);
    MPI_Barrier(MPI_COMM_WORLD);
    show("took", MPI_Wtime() - began);
}

static void short_kernels(int steps, int length, int has_calls) {
    volatile double x = 1;
    for (int step = 0, size; step < steps; step++) {
        for (int i = 0; i < length; i++) x = x * 1.0000001 + 1e-9;
        if (has_calls) step % 2 ? MPI_Wtime() : MPI_Comm_size(MPI_COMM_WORLD, &size);
    }
}

/* Computation in pieces far under 1 us, in none at all, and in one. */
static void pieces(void) {
    enum { STEPS = 100000, LENGTH = 100 };
    double began = MPI_Wtime();
    short_kernels(STEPS, LENGTH, 1);
    double cut = MPI_Wtime();
    short_kernels(STEPS, 0, 1);
    double empty = MPI_Wtime();
    short_kernels(STEPS, LENGTH, 0);
    show("whole", MPI_Wtime() - empty);
    show("cut", cut - began);
    show("empty", empty - cut);
}

/* A loop that waits for seconds makes far fewer reads than at 10 ns each, and a short one does not. */
static void spins(void) {
    double began = MPI_Wtime(), reads = 0;
    for (int i = 0; i < 100000; i++) MPI_Wtime();
    show("counted", MPI_Wtime() - began);
    while (MPI_Wtime() - began < 20) reads++;
    show("reads", reads);
}

/* A test between pieces of work, as for progress. */
static void polls(void) {
    double began = MPI_Wtime();
    for (int step = 0, found; step < 100; step++) {
        MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        usleep(10);
    }
    show("took", MPI_Wtime() - began);
}

/* The same with short kernels for work. */
static void progresses(void) {
    enum { STEPS = 2000, LENGTH = 200 };
    double began = MPI_Wtime();
    for (int step = 0, found; step < STEPS; step++) {
        short_kernels(1, LENGTH, 0);
        MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    }
    double polled = MPI_Wtime();
    short_kernels(STEPS, LENGTH, 0);
    show("whole", MPI_Wtime() - polled);
    show("polled", polled - began);
}

static void outlasts(void) {
    for (int hundreds = 1; hundreds <= 3; hundreds++) {
        sleep(100 * 24 * 3600);
        show("days", MPI_Wtime() / (24 * 3600));
    }
}

/* The higher a rank, the sooner it sends in simulated time, although it runs later. */
static void wildcards(void) {
    int ranks, from;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (rank > 0) {
        usleep(1000 * (ranks - rank));
        MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    for (int expected = ranks - 1; rank == 0 && expected > 0; expected--) {
        for (int found = expected % 2; !found;) MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        MPI_Recv(&from, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(from == expected);
    }
    for (double until = MPI_Wtime() + 1e-4; MPI_Wtime() < until;) continue;
    show("end", MPI_Wtime());
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    rank = start();
    if (!strcmp(argv[1], "sleeps")) sleeps();
    if (!strcmp(argv[1], "computes")) computes();
    if (!strcmp(argv[1], "pieces")) pieces();
    if (!strcmp(argv[1], "spins")) spins();
    if (!strcmp(argv[1], "polls")) polls();
    if (!strcmp(argv[1], "progresses")) progresses();
    if (!strcmp(argv[1], "outlasts")) outlasts();
    if (!strcmp(argv[1], "wildcards")) wildcards();
    return MPI_Finalize();
}
