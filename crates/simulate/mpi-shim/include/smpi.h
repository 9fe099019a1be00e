/* The source interface of SimGrid's SMPI. Like SMPI's own header, it declares MPI too.
 *
 * Outside a simulation every sampled body runs, shared allocations are private, and no time is charged.
 * -DSMPI_LEGACY selects the meanings that SimGrid 3.6 gave to smpi_sample_* and SMPI_SAMPLE_DELAY. */
#ifndef RANKSCOPE_SMPI_H
#define RANKSCOPE_SMPI_H

#include <mpi.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

struct timespec;
struct timeval;

/* Whether this process is a simulated rank. */
int smpi_is_simulated(void);
int smpi_process_index(void);
int smpi_global_size(void);
void smpi_exit(int status);

void smpi_execute_flops(double flops);
void smpi_execute_flops_benched(double flops);
/* Seconds of the real machine, which are scaled as measured ones are. */
void smpi_execute(double seconds);
/* Seconds of a simulated core. */
void smpi_execute_benched(double seconds);
void smpi_bench_begin(void);
void smpi_bench_end(void);

unsigned smpi_sleep(unsigned seconds);
int smpi_usleep(unsigned microseconds);
int smpi_nanosleep(const struct timespec *time, struct timespec *left);
int smpi_gettimeofday(struct timeval *time, void *zone);
int smpi_clock_gettime(int clock, struct timespec *time);
unsigned long long smpi_rastro_resolution(void);
unsigned long long smpi_rastro_timestamp(void);

/* A sampled loop. smpi_sample_cond is smpi_sample_1 and then smpi_sample_2, which tells whether to run a trip.
 * smpi_sample_iter, or smpi_sample_3, follows each trip, and smpi_sample_exit the last. */
int smpi_sample_cond(int global, const char *file, const char *tag, int iterations, double threshold, int trips);
void smpi_sample_iter(int global, const char *file, const char *tag);
int smpi_sample_exit(int global, const char *file, const char *tag, int trips);
/* A sampled statement. Each encounter is _1, then _2, and if that is true the body, _3 and _2 again. */
void smpi_sample_statement_1(int global, const char *file, int line, int iterations, double threshold);
int smpi_sample_statement_2(int global, const char *file, int line);
void smpi_sample_statement_3(int global, const char *file, int line);
#ifdef SMPI_LEGACY
#define smpi_sample_1 smpi_sample_statement_1
#define smpi_sample_2 smpi_sample_statement_2
#define smpi_sample_3 smpi_sample_statement_3
#else
void smpi_sample_1(int global, const char *file, const char *tag, int iterations, double threshold);
int smpi_sample_2(int global, const char *file, const char *tag, int trips);
void smpi_sample_3(int global, const char *file, const char *tag);
#endif

void *smpi_shared_malloc(size_t size, const char *file, int line);
void *smpi_shared_malloc_partial(size_t size, const size_t *offsets, int ranges);
void smpi_shared_free(void *memory);
/* If the call is not known, what this thread allocates until smpi_shared_set_call is visible to all ranks. */
int smpi_shared_known_call(const char *function, const char *key);
void *smpi_shared_get_call(const char *function, const char *key);
void *smpi_shared_set_call(const char *function, const char *key, void *result);

/* Replaying a time-independent trace. A null path stands for the program's first argument. */
void smpi_replay_init(int *argc, char ***argv);
void smpi_action_trace_run(const char *path);
int smpi_replay_finalize(void);
/* The same since SimGrid 3.22, with three arguments to smpi_replay_init and four to smpi_replay_run. */
void smpi_replay_init_rank(const char *instance, int rank, double delay_flops);
void smpi_replay_main(int rank, const char *path);
void smpi_replay_run(const char *instance, int rank, double delay_flops, const char *path);

#ifdef __cplusplus
}
#endif

#define SMPI_SIXTH_(a, b, c, d, e, chosen, ...) chosen
#define SMPI_QUOTE_(text) #text
#define SMPI_TEXT_(text) SMPI_QUOTE_(text)
#define SMPI_PLACE_ __FILE__ ":" SMPI_TEXT_(__LINE__)

#define smpi_replay_init(...) SMPI_SIXTH_(__VA_ARGS__, , , smpi_replay_init_rank, (smpi_replay_init), , )(__VA_ARGS__)

#define SMPI_SAMPLE_STATEMENT_(global, iterations, threshold)                                \
    for (smpi_sample_statement_1((global), __FILE__, __LINE__, (iterations), (threshold));   \
         smpi_sample_statement_2((global), __FILE__, __LINE__);                              \
         smpi_sample_statement_3((global), __FILE__, __LINE__))

/* The first pass counts the trips, and the second runs those that are needed. Outside a simulation there is only
 * the second. */
#define SMPI_SAMPLE_TAGGED_(global, init, condition, step, iterations, threshold, tag)                             \
    for (int smpi_trips_ = 0, smpi_pass_ = !smpi_is_simulated(); smpi_pass_ < 2;                                   \
         smpi_pass_++ && smpi_sample_exit((global), SMPI_PLACE_, (tag), smpi_trips_) ? (void)0 : (void)0)          \
        for (init; (condition) && (smpi_pass_ == 0 ||                                                              \
                                   smpi_sample_cond((global), SMPI_PLACE_, (tag), (iterations), (threshold),       \
                                                    smpi_trips_));                                                 \
             smpi_pass_ == 0 ? (void)0 : smpi_sample_iter((global), SMPI_PLACE_, (tag)), (void)(step))             \
            if (smpi_pass_ == 0)                                                                                   \
                smpi_trips_++;                                                                                     \
            else
#define SMPI_SAMPLE_LOOP_(global, init, condition, step, iterations, threshold) \
    SMPI_SAMPLE_TAGGED_(global, init, condition, step, iterations, threshold, "")
#define SMPI_SAMPLE_FORM_(...)                                                                           \
    SMPI_SIXTH_(__VA_ARGS__, SMPI_SAMPLE_LOOP_, SMPI_SAMPLE_takes_2_or_5_arguments,                      \
                SMPI_SAMPLE_takes_2_or_5_arguments, SMPI_SAMPLE_STATEMENT_, SMPI_SAMPLE_takes_2_or_5_arguments, )

/* (iterations, threshold) before a statement, or (init, condition, step, iterations, threshold) in place of `for`. */
#define SMPI_SAMPLE_LOCAL(...) SMPI_SAMPLE_FORM_(__VA_ARGS__)(0, __VA_ARGS__)
#define SMPI_SAMPLE_GLOBAL(...) SMPI_SAMPLE_FORM_(__VA_ARGS__)(1, __VA_ARGS__)
#define SMPI_SAMPLE_LOCAL_TAG(...) SMPI_SAMPLE_TAGGED_(0, __VA_ARGS__)
#define SMPI_SAMPLE_GLOBAL_TAG(...) SMPI_SAMPLE_TAGGED_(1, __VA_ARGS__)

#define SMPI_INSTEAD_(charge) for (int smpi_runs_ = smpi_is_simulated() ? ((charge), 0) : 1; smpi_runs_; smpi_runs_ = 0)
#define SMPI_SAMPLE_FLOPS(flops) SMPI_INSTEAD_(smpi_execute_flops(flops))
#ifdef SMPI_LEGACY
#define SMPI_SAMPLE_DELAY(flops) SMPI_SAMPLE_FLOPS(flops)
#else
#define SMPI_SAMPLE_DELAY(seconds) SMPI_INSTEAD_(smpi_execute(seconds))
#endif

#define SMPI_SHARED_MALLOC(size) smpi_shared_malloc((size), __FILE__, __LINE__)
#define SMPI_PARTIAL_SHARED_MALLOC(size, offsets, ranges) smpi_shared_malloc_partial((size), (offsets), (ranges))
#define SMPI_SHARED_FREE(memory) smpi_shared_free(memory)
#define SMPI_SHARED_CALL(function, key, ...)                                      \
    (smpi_shared_known_call(#function, (key)) ? smpi_shared_get_call(#function, (key)) \
                                              : smpi_shared_set_call(#function, (key), (void *)(function)(__VA_ARGS__)))

#endif
