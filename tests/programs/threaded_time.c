/* A rank whose work is done by other threads or by child processes, in the way that the first argument names.
 * Each piece of work is WORK seconds of the real processor. Rank 0 prints how many of those the whole took. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "common.h"

#define WORK 0.1

static int rank;
static const char *poll_by;
static atomic_int is_done;

static double read_clock(clockid_t id) {
    struct timespec now;
    clock_gettime(id, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static void compute(double seconds) {
    double until = read_clock(CLOCK_THREAD_CPUTIME_ID) + seconds;
    while (read_clock(CLOCK_THREAD_CPUTIME_ID) < until)
        for (volatile int i = 0; i < 2000; i++) continue;
}

static void *work(void *unused) {
    compute(WORK);
    is_done = 1;
    return unused;
}

static void *nap(void *unused) {
    for (int i = 0; i < 10; i++) usleep(WORK * 1e5);
    is_done = 1;
    return unused;
}

static void *time_out(void *unused) {
    sem_t never;
    sem_init(&never, 0, 0);
    double end = read_clock(CLOCK_REALTIME) + WORK;
    CHECK(sem_timedwait(&never, &(struct timespec){(time_t)end, (end - (time_t)end) * 1e9}) == -1);
    is_done = 1;
    return unused;
}

static void *watch_clock(void *unused) {
    for (double until = read_clock(CLOCK_MONOTONIC) + WORK; read_clock(CLOCK_MONOTONIC) < until;) compute(1e-5);
    is_done = 1;
    return unused;
}

static void *spin(void *unused) {
    while (!is_done) continue;
    return unused;
}

static void *bark(void *unused) {
    sleep(1000);
    CHECK(!"the watchdog has been cancelled");
    return unused;
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *beat(void *unused) {
    pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&mutex);
    while (!is_done) {
        double end = read_clock(CLOCK_REALTIME) + 0.002;
        pthread_cond_timedwait(&never, &mutex, &(struct timespec){(time_t)end, (end - (time_t)end) * 1e9});
    }
    pthread_mutex_unlock(&mutex);
    return unused;
}

static void *work_and_send(void *unused) {
    compute(WORK);
    MPI_Send(NULL, 0, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
    return unused;
}

static pthread_t begin(void *(*routine)(void *)) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, routine, NULL) == 0);
    return thread;
}

/* Polls until `has_ended`, in the way that the second argument names. */
static void poll_until(int (*has_ended)(void)) {
    for (int ended = 0, found; !ended;) {
        ended = has_ended();
        if (!strcmp(poll_by, "sleep")) usleep(1000);
        if (!strcmp(poll_by, "probe")) MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        if (!strcmp(poll_by, "reduce")) MPI_Allreduce(MPI_IN_PLACE, &ended, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    }
}

static int has_thread_ended(void) { return is_done; }

static int has_child_ended(void) { return waitpid(-1, NULL, WNOHANG) != 0; }

static void poll_for(void *(*routine)(void *)) {
    pthread_t thread = begin(routine);
    poll_until(has_thread_ended);
    pthread_join(thread, NULL);
}

static pid_t fork_for(void *(*routine)(void *)) {
    pid_t child = fork();
    if (child == 0) {
        routine(NULL);
        _exit(0);
    }
    return child;
}

static void one_worker(void) { pthread_join(begin(work), NULL); }

static void four_workers(void) {
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) threads[i] = begin(work);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
}

static void one_after_another(void) {
    compute(WORK);
    for (int i = 0; i < 100; i++) compute(WORK / 100);
    one_worker();
}

/* Fifty short regions of four threads. */
static void openmp(void) {
    for (int step = 0; step < 50; step++) {
#pragma omp parallel num_threads(4)
        compute(WORK / 50);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

/* The worker is done long before the wait in MPI is. */
static void beside_a_wait(void) {
    pthread_t thread = begin(work);
    if (rank == 1) usleep(3 * WORK * 1e6);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(is_done);
    pthread_join(thread, NULL);
}

static void steps(void) {
    for (int step = 0; step < 100; step++) {
        compute(WORK / 100);
        MPI_Barrier(MPI_COMM_WORLD);
    }
}

static void beside_steps(void) {
    pthread_t thread = begin(work);
    steps();
    pthread_join(thread, NULL);
}

static void spinner(void) {
    pthread_t thread = begin(spin);
    steps();
    is_done = 1;
    pthread_join(thread, NULL);
}

static void watchdog(void) {
    pthread_t thread = begin(bark);
    steps();
    pthread_cancel(thread);
    pthread_join(thread, NULL);
}

/* The heartbeat times out, but cannot have its mutex back. */
static void stalled_heartbeat(void) {
    pthread_t thread = begin(beat);
    usleep(WORK * 0.2e6);
    pthread_mutex_lock(&mutex);
    usleep(WORK * 0.8e6);
    is_done = 1;
    pthread_mutex_unlock(&mutex);
    pthread_join(thread, NULL);
}

static void sender(void) {
    pthread_t thread = begin(work_and_send);
    MPI_Recv(NULL, 0, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    pthread_join(thread, NULL);
}

static void polled_worker(void) { poll_for(work); }
static void polled_sleeper(void) { poll_for(nap); }
static void polled_timeout(void) { poll_for(time_out); }
static void polled_clock(void) { poll_for(watch_clock); }
static void joined_sleeper(void) { pthread_join(begin(nap), NULL); }
static void child(void) { waitpid(fork_for(work), NULL, 0); }
static void command(void) { CHECK(system("sleep 0.1") == 0); }

static void polled_child(void) {
    fork_for(work);
    poll_until(has_child_ended);
}

static void polled_sleeping_child(void) {
    fork_for(nap);
    poll_until(has_child_ended);
}

static void killed_child(void) {
    pid_t watcher = fork_for(bark);
    steps();
    kill(watcher, SIGKILL);
    waitpid(watcher, NULL, 0);
}

#define CASE(name) {#name, name}
static const struct {
    const char *name;
    void (*run)(void);
} CASES[] = {
    CASE(one_worker),     CASE(four_workers),   CASE(one_after_another), CASE(openmp),       CASE(beside_a_wait),
    CASE(beside_steps),   CASE(spinner),        CASE(watchdog),          CASE(sender),       CASE(polled_worker),
    CASE(polled_sleeper), CASE(polled_timeout), CASE(polled_clock),      CASE(child),        CASE(joined_sleeper),
    CASE(command),        CASE(polled_child),   CASE(killed_child),      CASE(polled_sleeping_child),
    CASE(stalled_heartbeat),
};

int main(int argc, char **argv) {
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    poll_by = argc > 2 ? argv[2] : "";
    double began = MPI_Wtime();
    for (size_t i = 0; i < sizeof CASES / sizeof *CASES; i++)
        if (!strcmp(argv[1], CASES[i].name)) CASES[i].run();
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) printf("pieces=%.3f\n", (MPI_Wtime() - began) / WORK);
    return MPI_Finalize();
}
