/* Every way that the C library has to sleep and to tell elapsed time. Each sleep is held against each clock. */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/timeb.h>
#include <sys/timerfd.h>
#include <sys/times.h>
#include <sys/timex.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

#include "common.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/* Sleeps take no real time, so they are long. Waits for something take their timeouts really. */
enum { LONG = 1000, SHORT_MILLIS = 20, CLOCKS = 11 };
static const struct timespec LONG_TIME = {LONG, 0}, SHORT_TIME = {0, SHORT_MILLIS * 1000000};
static volatile sig_atomic_t signals;

typedef struct {
    double seconds[CLOCKS];
} Readings;

static const double RESOLUTIONS[CLOCKS] = {0, 0, 0, 0, 0, 0, 0, 1e-3, 1e-2, 1, 1};

static double seconds_of(struct timespec time) { return time.tv_sec + time.tv_nsec / 1e9; }

static Readings read_clocks(void) {
    struct timespec boot, utc, raw;
    struct timeval day;
    struct timeb milli;
    struct tms usage;
    struct sysinfo system;
    struct ntptimeval ntp;
    struct timex adjusted = {0};
    clock_gettime(CLOCK_BOOTTIME, &boot);
    timespec_get(&utc, TIME_UTC);
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &raw);
    gettimeofday(&day, NULL);
    ftime(&milli);
    sysinfo(&system);
    ntp_gettime(&ntp);
    adjtimex(&adjusted);
    return (Readings){{MPI_Wtime(), seconds_of(boot), seconds_of(utc), seconds_of(raw), day.tv_sec + day.tv_usec / 1e6,
                       ntp.time.tv_sec + ntp.time.tv_usec / 1e6,
                       adjusted.time.tv_sec + adjusted.time.tv_usec / (adjusted.status & STA_NANO ? 1e9 : 1e6),
                       milli.time + milli.millitm / 1e3, (double)times(&usage) / sysconf(_SC_CLK_TCK), time(NULL),
                       system.uptime}};
}

static void compare(Readings before, double expected, const char *way) {
    Readings after = read_clocks();
    for (int i = 0; i < CLOCKS; i++) {
        double error = after.seconds[i] - before.seconds[i] - expected, allowed = RESOLUTIONS[i] + 1e-5;
        if (error > allowed || error < -allowed) {
            fprintf(stderr, "clock %d is off by %g s after %s\n", i, error, way);
            exit(1);
        }
    }
}

#define TAKES(seconds, ...)                     \
    do {                                        \
        Readings before = read_clocks();        \
        CHECK((__VA_ARGS__));                   \
        compare(before, seconds, #__VA_ARGS__); \
    } while (0)

static const struct timespec *after(struct timespec time) {
    static struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    long nanos = deadline.tv_nsec + time.tv_nsec;
    deadline = (struct timespec){deadline.tv_sec + time.tv_sec + nanos / 1000000000, nanos % 1000000000};
    return &deadline;
}

static void sleeps(void) {
    TAKES(LONG, sleep(LONG) == 0);
    TAKES(LONG, usleep(LONG * 1000000) == 0);
    TAKES(LONG, nanosleep(&LONG_TIME, NULL) == 0);
    TAKES(LONG, clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, after(LONG_TIME), NULL) == 0);
    TAKES(LONG, thrd_sleep(&LONG_TIME, NULL) == 0);
    TAKES(LONG, syscall(SYS_nanosleep, &LONG_TIME, NULL) == 0);
    TAKES(LONG, poll(NULL, 0, LONG * 1000) == 0);
    TAKES(LONG, ppoll(NULL, 0, &LONG_TIME, NULL) == 0);
    TAKES(LONG, select(0, NULL, NULL, NULL, &(struct timeval){LONG, 0}) == 0);
    TAKES(LONG, pselect(0, NULL, NULL, NULL, &LONG_TIME, NULL) == 0);
}

static void timeouts(void) {
    const double short_seconds = seconds_of(SHORT_TIME);
    int ends[2], word = 0;
    CHECK(pipe(ends) == 0);
    fd_set files;
    FD_ZERO(&files);
    FD_SET(ends[0], &files);
    TAKES(short_seconds, poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, SHORT_MILLIS) == 0);
    TAKES(short_seconds, pselect(ends[0] + 1, &files, NULL, NULL, &SHORT_TIME, NULL) == 0);
    TAKES(short_seconds, epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, SHORT_MILLIS) == 0);
    TAKES(0, poll(&(struct pollfd){ends[1], POLLOUT, 0}, 1, LONG) == 1);

    sem_t semaphore;
    sem_init(&semaphore, 0, 0);
    TAKES(short_seconds, sem_timedwait(&semaphore, after(SHORT_TIME)) == -1 && errno == ETIMEDOUT);
    pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    pthread_rwlock_rdlock(&lock);
    TAKES(short_seconds, pthread_rwlock_timedwrlock(&lock, after(SHORT_TIME)) == ETIMEDOUT);
    mtx_t mutex;
    cnd_t condition;
    CHECK(mtx_init(&mutex, mtx_timed) == thrd_success && cnd_init(&condition) == thrd_success);
    mtx_lock(&mutex);
    TAKES(short_seconds, cnd_timedwait(&condition, &mutex, after(SHORT_TIME)) == thrd_timedout);
    TAKES(short_seconds, mtx_timedlock(&mutex, after(SHORT_TIME)) == thrd_timedout);
    sigset_t none;
    sigemptyset(&none);
    TAKES(short_seconds, sigtimedwait(&none, NULL, &SHORT_TIME) == -1 && errno == EAGAIN);
    TAKES(short_seconds, syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME, 0, after(SHORT_TIME),
                                 NULL, FUTEX_BITSET_MATCH_ANY) == -1 && errno == ETIMEDOUT);
}

static void count_signal(int number) { signals += number == SIGALRM; }

static void timers(void) {
    signal(SIGALRM, count_signal);
    TAKES(LONG, alarm(LONG) == 0 && pause() == -1 && signals == 1);
    TAKES(LONG, alarm(LONG) == 0 && sleep(3 * LONG) > LONG && signals == 2);
    TAKES(LONG, alarm(3 * LONG) == 0 && sleep(LONG) == 0 && alarm(0) == 2 * LONG && signals == 2);

    timer_t timer;
    CHECK(timer_create(CLOCK_REALTIME, NULL, &timer) == 0);
    CHECK(timer_settime(timer, TIMER_ABSTIME, &(struct itimerspec){LONG_TIME, *after(LONG_TIME)}, NULL) == 0);
    TAKES(2 * LONG, pause() == -1 && pause() == -1 && signals == 4);
    CHECK(timer_delete(timer) == 0);

    struct pollfd file = {timerfd_create(CLOCK_MONOTONIC, 0), POLLIN, 0};
    CHECK(timerfd_settime(file.fd, 0, &(struct itimerspec){.it_value = LONG_TIME}, NULL) == 0);
    TAKES(LONG + 1, sleep(LONG - 1) == 0 && poll(&file, 1, 0) == 0 && sleep(2) == 0 && poll(&file, 1, 0) == 1);
    unsigned long long expiries;
    TAKES(seconds_of(SHORT_TIME), timerfd_settime(file.fd, 0, &(struct itimerspec){.it_value = SHORT_TIME}, NULL) == 0 &&
                                      read(file.fd, &expiries, sizeof expiries) > 0);
}

int main(void) {
    start();
    sleeps();
    timeouts();
    timers();
    return MPI_Finalize();
}
