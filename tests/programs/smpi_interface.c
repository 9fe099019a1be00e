/* SMPI's source interface, one part for each argument. It checks itself, and needs two ranks or more. */
#include <math.h>
#include <smpi/smpi.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>

#include "common.h"

#define MIB ((size_t)1 << 20)

static int rank, bodies;
static double mark;

/* The simulated time since the last lap. */
static double lap(void) {
    double before = mark;
    return (mark = MPI_Wtime()) - before;
}

static double processor_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

/* One millisecond of the real processor. */
static void body(void) {
    bodies++;
    for (double until = processor_time() + 1e-3; processor_time() < until;) continue;
}

/* Checks what the samples since the last check have run and charged. A body may overrun, but never ends early. */
#define SAMPLED(runs, milliseconds)                                                              \
    do {                                                                                         \
        double took = lap() * 1e3;                                                               \
        CHECK(bodies == (runs) && took > 0.99 * (milliseconds) && took < 5.0 * (milliseconds)); \
        bodies = 0;                                                                              \
    } while (0)

static void loops(void) {
    int trip;
    // cppcheck-suppress unknownMacro
    SMPI_SAMPLE_LOCAL(trip = 0, trip < 100, trip++, 10, -1) body();
    SAMPLED(10, 100);
    CHECK(trip == 10);
    SMPI_SAMPLE_LOCAL(int i = 0, i < 100, i++, 10, 0) body();
    SAMPLED(10, 100);
    SMPI_SAMPLE_LOCAL(int i = 0, i < 100, i++, 10, 0.9) body();
    SAMPLED(2, 100);
    SMPI_SAMPLE_LOCAL(int i = 0, i < 100, i++, 0, 0.01) body();
    SAMPLED(1, 100);
    SMPI_SAMPLE_LOCAL(int i = 0, i < 4, i++, 10, -1) body();
    SAMPLED(4, 4);
    SMPI_SAMPLE_GLOBAL(int i = 0, i < 100, i++, 10, -1) body();
    SAMPLED(rank == 0 ? 10 : 0, 100);
    for (int encounter = 0; encounter < 3; encounter++) {
        SMPI_SAMPLE_LOCAL_TAG(int i = 0, i < 100, i++, 3, -1, encounter == 1 ? "b" : "a") body();
        SAMPLED(encounter < 2 ? 3 : 0, 100);
    }
}

static void statements(void) {
    for (int i = 0; i < 100; i++) SMPI_SAMPLE_LOCAL(10, -1) body();
    SAMPLED(10, 100);
    for (int i = 0; i < 100; i++) SMPI_SAMPLE_LOCAL(0, 0.9) body();
    SAMPLED(2, 100);
    for (int i = 0; i < 100; i++) SMPI_SAMPLE_GLOBAL(10, 0) body();
    SAMPLED(rank == 0 ? 10 : 0, 100);
}

/* The hosts have 1 Gflop/s. */
static void charges(void) {
    SMPI_SAMPLE_FLOPS(2e9) body();
    CHECK(fabs(lap() - 2) < 1e-6);
    SMPI_SAMPLE_DELAY(3) body();
    CHECK(fabs(lap() - 3) < 1e-6 && bodies == 0);
    smpi_execute_flops_benched(5e8);
    smpi_execute_benched(0.25);
    smpi_sleep(2);
    CHECK(fabs(lap() - 2.75) < 1e-6);
    struct timeval now;
    smpi_gettimeofday(&now, NULL);
    CHECK(now.tv_sec == 7 && now.tv_usec / 1000 == 750);
    CHECK(fabs((double)smpi_rastro_timestamp() / smpi_rastro_resolution() - 7.75) < 1e-5);
    CHECK(smpi_process_index() == rank);
}

/* Rank 0 sends all of it to rank 1. */
static void pass(char *memory, size_t size) {
    if (rank == 0) MPI_Send(memory, size, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(memory, size, MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Whether it is one block over and over, the same in all ranks. */
static int is_folded(volatile char *memory) {
    memory[MIB + 5] = 0;
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) memory[5] = 42;
    MPI_Barrier(MPI_COMM_WORLD);
    int seen = memory[MIB + 5];
    MPI_Barrier(MPI_COMM_WORLD);
    return seen == 42;
}

static void allocations(size_t mebibytes) {
    size_t size = mebibytes * MIB, shared[] = {MIB, 3 * MIB + 100};
    char *whole = SMPI_SHARED_MALLOC(size), *partial = SMPI_PARTIAL_SHARED_MALLOC(4 * MIB, shared, 1);
    for (size_t at = 0; at < size; at += 4096) whole[at] = 1;
    CHECK(is_folded(whole) && is_folded(partial + MIB));
    pass(whole, 4 * MIB);
    partial[MIB - 1] = partial[3 * MIB] = 10 + rank;
    pass(partial, 4 * MIB);
    CHECK(partial[MIB - 1] == (rank == 1 ? 10 : 10 + rank) && partial[3 * MIB] == partial[MIB - 1]);
    SMPI_SHARED_FREE(whole);
    free(partial);
    SMPI_SHARED_FREE(malloc(10));
}

/* Under smpi/auto-shared-malloc-thresh:3000000. */
static void automatic(void) {
    char *large = malloc(3000000), *zeroed = calloc(3, MIB), *small = malloc(2999999);
    CHECK(is_folded(large) && is_folded(zeroed) && !is_folded(small));
    CHECK(is_folded(large = realloc(large, 8 * MIB)));
    free(large), free(zeroed), free(small);
}

/* Under smpi/shared-malloc:local. */
static void by_site(void) {
    char *first = SMPI_SHARED_MALLOC(2 * MIB);
    char *second = SMPI_SHARED_MALLOC(2 * MIB);
    if (rank == 0) first[7] = 1, second[7] = 2;
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(first[7] == 1 && second[7] == 2 && first[MIB + 7] == 0);
    SMPI_SHARED_FREE(first), SMPI_SHARED_FREE(second);
}

static char **words(const char *first) {
    char **list = malloc(sizeof *list);
    list[0] = strdup(first);
    list = realloc(list, 2 * sizeof *list);
    list[1] = strdup("second");
    bodies++;
    return list;
}

static void calls(void) {
    char **a = SMPI_SHARED_CALL(words, "a", "one"), **b = SMPI_SHARED_CALL(words, "b", "two");
    CHECK(!strcmp(a[0], "one") && !strcmp(a[1], "second") && !strcmp(b[0], "two"));
    CHECK(SMPI_SHARED_CALL(words, "a", "other") == a && bodies == (rank == 0 ? 2 : 0));
}

/* With a real MPI. */
static void unsimulated(void) {
    SMPI_SAMPLE_GLOBAL(int i = 0, i < 5, i++, 1, -1) body();
    for (int i = 0; i < 5; i++) SMPI_SAMPLE_LOCAL(1, -1) body();
    SMPI_SAMPLE_FLOPS(1e9) body();
    char *memory = SMPI_SHARED_MALLOC(2 * MIB);
    CHECK(bodies == 11 && !is_folded(memory) && smpi_process_index() == rank);
    SMPI_SHARED_FREE(memory);
}

int main(int argc, char **argv) {
    CHECK(argc >= 2);
    const char *part = argv[1];
    if (!strcmp(part, "replay")) {
        smpi_replay_init(&argc, &argv);
        smpi_action_trace_run(argv[2]);
        return smpi_replay_finalize();
    }
    rank = start();
    if (!strcmp(part, "loops")) loops();
    else if (!strcmp(part, "statements")) statements();
    else if (!strcmp(part, "charges")) charges();
    else if (!strcmp(part, "allocations")) allocations(atoi(argv[2]));
    else if (!strcmp(part, "automatic")) automatic();
    else if (!strcmp(part, "by_site")) by_site();
    else if (!strcmp(part, "calls")) calls();
    else if (!strcmp(part, "unsimulated")) unsimulated();
    else if (!strcmp(part, "call_in_sample")) SMPI_SAMPLE_LOCAL(1, -1) MPI_Barrier(MPI_COMM_WORLD);
    else if (!strcmp(part, "exit")) smpi_exit(0);
    else CHECK(!"a known part");
    return MPI_Finalize();
}
