/* Marks its phases with MPE's calls, for 2 ranks. Rank 0 alone describes them. The argument adds a hazard.
 * It is also valid C++. */
#include <mpe.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "common.h"

enum { STEP = 10, HALO = 20, SOLVE = 30, WORKER = 40, ODD = 100, CHECKPOINT = 1, UNDESCRIBED = 2 };

static const char *const odd_names[] = {
    "</script><img src=x onerror=alert(1)>", "=1+1", "say \"a,b\"\nc\\", "\033[2J\033]0;x\a", "# caf\xc3\xa9 \xff",
};
enum { ODD_NAMES = sizeof odd_names / sizeof *odd_names };

static int rank;

static void begin(int state) { CHECK(MPE_Log_event(state, 0, NULL) == MPE_LOG_OK); }
static void end(int state) { CHECK(MPE_Log_bare_event(state + 1) == MPE_LOG_OK); }

static void exchange(int ints, int tag) {
    int data[100] = {0};
    MPI_Sendrecv_replace(data, ints, MPI_INT, 1 - rank, tag, 1 - rank, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void step(int number) {
    double sum = 1;
    begin(STEP);
    begin(HALO);
    exchange(100, 0);
    end(HALO);
    begin(SOLVE);
    begin(SOLVE);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    end(SOLVE);
    end(SOLVE);
    MPE_Log_event(CHECKPOINT, number, NULL);
    end(STEP);
}

static void *work(void *tag) {
    for (int round = 0; round < 20; round++) {
        begin(WORKER);
        exchange(1, *(int *)tag);
        end(WORKER);
    }
    return NULL;
}

static void run_threads(void) {
    pthread_t threads[2];
    int tags[2] = {1, 2};
    for (int i = 0; i < 2; i++) CHECK(!pthread_create(&threads[i], NULL, work, &tags[i]));
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
}

/* The pause begins in one region and ends in another. */
static void pause_across_regions(void) {
    begin(HALO);
    MPE_Stop_log();
    end(HALO);
    step(0);
    begin(SOLVE);
    MPE_Start_log();
    MPI_Barrier(MPI_COMM_WORLD);
    end(SOLVE);
}

/* Ends a region from inside an MPI call that began in it. */
static int on_free(MPI_Comm comm, int key, void *value, void *state) {
    (void)key, (void)value, (void)state;
    end(WORKER);
    return MPI_Barrier(comm);
}

static void misbehave(void) {
    MPI_Comm comm;
    MPE_LOG_BYTES bytes;
    int key, position = 0;
    end(HALO);
    MPE_Log_pack(bytes, &position, 'd', 1, &rank);
    MPE_Log_comm_event(MPI_COMM_WORLD, UNDESCRIBED, bytes);

    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_free, &key, NULL);
    MPI_Comm_set_attr(comm, key, NULL);
    begin(WORKER);
    MPI_Comm_free(&comm);

    /* These overlap rather than nest. */
    for (int i = 0; i < ODD_NAMES; i++) begin(ODD + 2 * i);
    for (int i = 0; i < ODD_NAMES; i++) {
        MPI_Barrier(MPI_COMM_WORLD);
        end(ODD + 2 * i);
    }
    begin(SOLVE);
}

static void describe(int whole) {
    MPE_Describe_state(whole, whole + 1, "whole", "no such colour");
    MPE_Describe_state(STEP, STEP + 1, "step", "Forest Green");
    MPE_Describe_info_state(HALO, HALO + 1, "halo", "#0a141e", "%d");
    MPE_Describe_comm_state(MPI_COMM_WORLD, SOLVE, SOLVE + 1, "solve", "red:vlines", NULL);
    MPE_Describe_state(WORKER, WORKER + 1, "worker", "grey40");
    MPE_Describe_event(CHECKPOINT, "checkpoint", "blue3");
    for (int i = 0; i < ODD_NAMES; i++) MPE_Describe_state(ODD + 2 * i, ODD + 2 * i + 1, odd_names[i], NULL);
}

int main(int argc, char **argv) {
    int whole, whole_end, provided;
    MPE_Log_get_state_eventIDs(&whole, &whole_end);
    begin(whole);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPE_Init_log();
    CHECK(MPE_Initialized_logging() == 1 && whole_end == whole + 1);
    if (rank == 0) describe(whole);

    for (int number = 1; number <= 5; number++) step(number);
    for (int i = 1; i < argc; i++) {
        if (!strcmp(argv[i], "threads")) run_threads();
        if (!strcmp(argv[i], "pause")) pause_across_regions();
        if (!strcmp(argv[i], "misbehave")) misbehave();
        for (int number = 0; !strcmp(argv[i], "long") && number < 200; number++) step(number);
        if (!strcmp(argv[i], "die")) {
            begin(HALO);
            MPI_Barrier(MPI_COMM_WORLD);
            if (rank == 0) raise(SIGKILL);
            exchange(1, 0);
        }
    }
    end(whole);
    MPE_Finish_log("unused");
    return MPI_Finalize();
}
