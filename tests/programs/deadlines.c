/* Waits with deadlines that come from the C library's clocks. Each must wait, and must end. */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <time.h>

#include "common.h"

static sem_t semaphore;

static struct timespec in_millis(long millis) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    long nanos = time.tv_nsec + millis * 1000000;
    return (struct timespec){time.tv_sec + nanos / 1000000000, nanos % 1000000000};
}

static int has_passed(struct timespec deadline) {
    struct timespec now = in_millis(0);
    return now.tv_sec > deadline.tv_sec || (now.tv_sec == deadline.tv_sec && now.tv_nsec >= deadline.tv_nsec);
}

static void *post_later(void *unused) {
    nanosleep(&(struct timespec){0, 5000000}, NULL);
    sem_post(&semaphore);
    return unused;
}

int main(void) {
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
    pthread_t thread;
    sem_init(&semaphore, 0, 0);
    pthread_create(&thread, NULL, post_later, NULL);
    struct timespec deadline = in_millis(60000);
    CHECK(sem_timedwait(&semaphore, &deadline) == 0);
    pthread_join(thread, NULL);

    deadline = in_millis(2);
    CHECK(sem_timedwait(&semaphore, &deadline) == -1 && errno == ETIMEDOUT && has_passed(deadline));

    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    deadline = in_millis(2);
    pthread_mutex_lock(&mutex);
    CHECK(pthread_cond_timedwait(&condition, &mutex, &deadline) == ETIMEDOUT && has_passed(deadline));
    pthread_mutex_unlock(&mutex);

    deadline = in_millis(3600000);
    CHECK(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &deadline, NULL) == 0 && has_passed(deadline));
    printf("%.0f s\n", MPI_Wtime());
    return MPI_Finalize();
}
