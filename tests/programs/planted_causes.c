/* usage: planted_causes CASE [fixed]
 * Each case has one reason to be slow, which `fixed` removes. Times are milliseconds. The last rank is the odd one. */
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>

#include "common.h"
#include "work.h"

#define APART __attribute__((noipa))
#define WORLD MPI_COMM_WORLD
#define EACH_STEP for (int step = 0; step < STEPS; step++)
enum { STEPS = 20, LARGE = 1 << 18, MANY = 400000 };

static int rank, size, last;
static bool fixed;
static double value, other;
static char block[LARGE], blocks[8 * LARGE];

APART static void advect(double time) { WORK(time); }

APART static void radiate(double time) {
    WORK(time); // site: radiate
}

/* The largest function is even. The other has 24 ms, on one rank or shared out. */
static void uneven(int heavy) {
    advect(30);
    radiate(fixed ? 24.0 / size : rank == heavy ? 24 : 0);
}

APART static double sum(void) {
    MPI_Allreduce(&value, &other, 1, MPI_DOUBLE, MPI_SUM, WORLD); // site: sum
    return other;
}

/* Even ranks send first, and odd ones receive first. */
static void exchange(void (*receive)(int)) {
    if (rank % 2) receive(rank ^ 1);
    MPI_Send(&value, 1, MPI_DOUBLE, rank ^ 1, 0, WORLD);
    if (rank % 2 == 0) receive(rank ^ 1);
}

static void by_blocking(int peer) { MPI_Recv(&other, 1, MPI_DOUBLE, peer, 0, WORLD, MPI_STATUS_IGNORE); }

static void by_testing(int peer) {
    MPI_Request request;
    MPI_Irecv(&other, 1, MPI_DOUBLE, peer, 0, WORLD, &request);
    for (int done = 0; !done;) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

static void by_napping(int peer) {
    for (int found = 0; MPI_Iprobe(peer, 0, WORLD, &found, MPI_STATUS_IGNORE), !found;) usleep(100);
    by_blocking(peer);
}

static void steady(void) { EACH_STEP uneven(last), sum(); }
static void two_sites(void) { EACH_STEP uneven(0), exchange(by_blocking); }
static void turns(void) { EACH_STEP uneven(step % size), exchange(by_blocking); }
static void tests(void) { EACH_STEP uneven(0), exchange(by_testing); }
static void naps(void) { EACH_STEP uneven(0), exchange(by_napping); }
static void local_call(void) { EACH_STEP uneven(last), MPI_Comm_size(WORLD, &size), sum(); }
static void late_root(void) { EACH_STEP uneven(0), MPI_Gather(block, LARGE, MPI_CHAR, blocks, LARGE, MPI_CHAR, 0, WORLD); }
static void late_leaf(void) { EACH_STEP uneven(last), MPI_Bcast(blocks, sizeof blocks, MPI_CHAR, 0, WORLD); }
static void stall(void) { EACH_STEP advect(30), radiate(!fixed && step == 7 && rank == last ? 400 : 0), sum(); }

static void late_receiver(void) {
    EACH_STEP {
        uneven(last);
        if (rank % 2) MPI_Recv(block, LARGE, MPI_CHAR, rank ^ 1, 0, WORLD, MPI_STATUS_IGNORE);
        else MPI_Ssend(block, LARGE, MPI_CHAR, rank ^ 1, 0, WORLD);
    }
}

static void two_callers(void) {
    EACH_STEP {
        radiate(fixed ? 24.0 / size : rank == 0 ? 24 : 0);
        sum(); // site: first
        advect(rank == last ? 12 : 0);
        sum(); // site: second
    }
}

/* Each rank waits for the one before it, though its work needs nothing of it. */
static void chain(void) {
    EACH_STEP {
        if (fixed) radiate(20);
        if (rank > 0) by_blocking(rank - 1);
        if (!fixed) radiate(20);
        if (rank < last) MPI_Send(&value, 1, MPI_DOUBLE, rank + 1, 0, WORLD);
        sum();
    }
}

static void late_writer(void) {
    MPI_File file;
    MPI_File_open(WORLD, "shared.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    EACH_STEP uneven(last), MPI_File_set_size(file, 4096 * step);
    MPI_File_close(&file);
}

APART static void nap(void) {
    if (!fixed) CHECK(!usleep(30000)); // site: nap
}

APART static void checkpoint(double time) {
    char name[32];
    sprintf(name, "checkpoint.%d", rank);
    int file = open(name, O_WRONLY | O_CREAT | (fixed ? 0 : O_SYNC), 0600);
    double end = MPI_Wtime() + (fixed ? 0 : 1e-3 * time);
    do CHECK(pwrite(file, block, 4096, 0) > 0); // site: checkpoint
    while (MPI_Wtime() < end);
    close(file);
}

static void one_sleeps(void) { EACH_STEP advect(30), rank == last ? nap() : (void)0, sum(); }
static void all_sleep(void) { EACH_STEP advect(30), nap(), sum(); }
static void all_write(void) { EACH_STEP advect(30), checkpoint(30), sum(); }
static void one_writes(void) { EACH_STEP advect(30), rank == 0 && step % 5 == 4 ? checkpoint(150) : (void)0, sum(); }
/* The launch makes this one slow. */
static void even(void) { EACH_STEP advect(30), sum(); }

static void threads(double serial) {
    EACH_STEP {
        radiate(fixed ? 0 : serial);
#pragma omp parallel num_threads(2)
        advect(30 + (fixed ? serial / 2 : 0));
        sum();
    }
}

static void even_threads(void) { threads(0); }
static void serial_section(void) { threads(40); }

static void tiny_messages(void) {
    advect(300);
    for (int piece = 0, pieces = fixed ? 1 : 4 * MANY; piece < pieces; piece++) {
        MPI_Sendrecv(blocks, fixed ? 4 * MANY : 1, MPI_CHAR, rank ^ 1, 0, fixed ? calloc(4, MANY) : block, 4 * MANY / pieces,
                     MPI_CHAR, rank ^ 1, 0, WORLD, MPI_STATUS_IGNORE);
    }
}

static void tiny_sums(void) {
    advect(300);
    for (int piece = 0, pieces = fixed ? 1 : 2 * MANY; piece < pieces; piece++) {
        MPI_Allreduce(MPI_IN_PLACE, blocks, 2 * MANY / pieces, MPI_UNSIGNED_CHAR, MPI_MAX, WORLD);
    }
}

static MPI_Win window(bool is_allocated) {
    static long own, *memory = &own;
    MPI_Win made;
    if (is_allocated) MPI_Win_allocate(sizeof own, sizeof own, MPI_INFO_NULL, WORLD, &memory, &made);
    else MPI_Win_create(memory, sizeof own, sizeof own, MPI_INFO_NULL, WORLD, &made);
    *memory = 0;
    MPI_Barrier(WORLD);
    return made;
}

/* Tasks come from a counter on rank 0, which answers only from within MPI unless it calls that often. */
static void counter(void) {
    MPI_Win tasks = window(false);
    MPI_Win_lock_all(0, tasks);
    for (long one = 1, task; MPI_Fetch_and_op(&one, &task, MPI_LONG, 0, 0, MPI_SUM, tasks), MPI_Win_flush(0, tasks), task < 80;) {
        for (int piece = 0, found; piece < (rank ? 20 : 80); piece++) {
            radiate(0.5);
            if (fixed) MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &found, MPI_STATUS_IGNORE);
        }
    }
    MPI_Win_unlock_all(tasks);
    MPI_Win_free(&tasks);
}

static void held_lock(void) {
    MPI_Win shared = window(true);
    EACH_STEP {
        if (fixed) radiate(25);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, shared);
        MPI_Get(&other, 1, MPI_LONG, 0, 0, 1, MPI_LONG, shared);
        MPI_Win_flush(0, shared);
        if (!fixed) radiate(25);
        MPI_Win_unlock(0, shared);
        MPI_Barrier(WORLD);
    }
    MPI_Win_free(&shared);
}

/* Rank 0's imbalance with rank 1 is hidden behind the longer work of the others. */
static void hidden(void) {
    EACH_STEP {
        if (rank < 2) radiate(rank ? 0 : 30), exchange(by_blocking);
        else advect(31);
        sum();
    }
}

/* Healthy: a receive is tested between pieces of work. */
static void overlap(void) {
    EACH_STEP {
        MPI_Request request;
        MPI_Irecv(&other, 1, MPI_DOUBLE, rank ^ 1, 0, WORLD, &request);
        for (int piece = 0, done; piece < 30; piece++) advect(1), MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        MPI_Send(&value, 1, MPI_DOUBLE, rank ^ 1, 0, WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

static int on_finalize(MPI_Comm comm, int key, void *attribute, void *state) {
    (void)comm, (void)key, (void)attribute, (void)state;
    radiate(fixed ? 400.0 / size : rank == 0 ? 400 : 0);
    return MPI_Barrier(WORLD);
}

static void final_callback(void) {
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_finalize, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    advect(200);
}

int main(int argc, char **argv) {
#define CASE(name) {#name, name}
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        CASE(steady), CASE(two_sites), CASE(turns), CASE(tests), CASE(naps), CASE(local_call), CASE(late_root),
        CASE(late_leaf), CASE(stall), CASE(late_receiver), CASE(two_callers), CASE(chain), CASE(late_writer),
        CASE(one_sleeps), CASE(all_sleep), CASE(all_write), CASE(one_writes), CASE(even), CASE(even_threads),
        CASE(serial_section), CASE(tiny_messages), CASE(tiny_sums), CASE(counter), CASE(held_lock), CASE(hidden),
        CASE(overlap), CASE(final_callback),
    };
    size_t chosen = 0;
    CHECK(argc > 1);
    while (strcmp(cases[chosen].name, argv[1])) CHECK(++chosen < sizeof cases / sizeof *cases);
    fixed = argc > 2;
    rank = start();
    MPI_Comm_size(WORLD, &size);
    last = size - 1;
    CHECK(size <= 8);
    printf("rank %d pid %d\n", rank, getpid());
    fflush(stdout);
    cases[chosen].run();
    return MPI_Finalize();
}
