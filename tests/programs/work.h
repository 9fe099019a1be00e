/* Work of a given length. In a simulation that measures no computation, sleep stands for it. */
#ifndef WORK_H
#define WORK_H

#include <time.h>
#include <unistd.h>

static inline double processor_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

/* A macro, so that the samples fall on the line that uses it. */
#ifdef WORK_SLEEPS
#define WORK(milliseconds) usleep(1000 * (milliseconds))
#else
#define WORK(milliseconds)                                                                        \
    for (double end_ = processor_seconds() + 1e-3 * (milliseconds); processor_seconds() < end_;) \
        for (volatile int spin_ = 0; spin_ < 20000; spin_++)
#endif

#endif
