/* MPE's logging calls, which mark a program's own regions and events for rankscope.
 *
 * Build with `rankscope cc` or `rankscope c++`. Without `rankscope run` the calls do nothing. */
#ifndef RANKSCOPE_MPE_H
#define RANKSCOPE_MPE_H

#ifndef RANKSCOPE_MPE_WITHOUT_MPI
#include <mpi.h>
#endif

#define MPE_LOG_OK 0
#define MPE_LOG_LOCKED_OUT 1
#define MPE_LOG_NO_MEMORY 2
#define MPE_LOG_FILE_PROB 3
#define MPE_LOG_NOT_INITIALIZED 4
#define MPE_LOG_PACK_FAIL 5
#define MPE_Log_OK MPE_LOG_OK
#define MPE_Log_LOCKED_OUT MPE_LOG_LOCKED_OUT
#define MPE_Log_NO_MEMORY MPE_LOG_NO_MEMORY
#define MPE_Log_FILE_PROB MPE_LOG_FILE_PROB
#define MPE_Log_NOT_INITIALIZED MPE_LOG_NOT_INITIALIZED
#define MPE_Log_PACK_FAIL MPE_LOG_PACK_FAIL

typedef char MPE_LOG_BYTES[32];

#ifdef __cplusplus
extern "C" {
#endif

/* Optional: `rankscope run` begins and ends the recording, and names the run. */
int MPE_Init_log(void);
int MPE_Finish_log(const char *file);
int MPE_Initialized_logging(void);
int MPE_Log_sync_clocks(void);

/* Pause and resume the whole recording, as MPI_Pcontrol(0) and MPI_Pcontrol(1) do. */
int MPE_Stop_log(void);
int MPE_Start_log(void);

/* Unused event numbers. Ranks that ask in the same order get the same ones. */
int MPE_Log_get_state_eventIDs(int *begin, int *end);
int MPE_Log_get_solo_eventID(int *event);
int MPE_Log_get_event_number(void);

/* One rank's description serves all. A colour is an X11 name or "#rrggbb". */
int MPE_Describe_state(int begin, int end, const char *name, const char *colour);
int MPE_Describe_info_state(int begin, int end, const char *name, const char *colour, const char *format);
int MPE_Describe_event(int event, const char *name, const char *colour);
int MPE_Describe_info_event(int event, const char *name, const char *colour, const char *format);

/* `data` is kept for an event that stands alone. */
int MPE_Log_event(int event, int data, const char *bytes);
int MPE_Log_bare_event(int event);
int MPE_Log_info_event(int event, const char *bytes);

/* Accepted and not recorded, which the run's report says. */
int MPE_Log_pack(MPE_LOG_BYTES bytes, int *position, char token, int count, const void *data);
int MPE_Log_send(int peer, int tag, int size);
int MPE_Log_receive(int peer, int tag, int size);

#ifdef __cplusplus
}
#endif

#ifndef RANKSCOPE_MPE_WITHOUT_MPI
/* An event belongs to the thread that logs it, whatever the communicator. */
static __inline__ int MPE_Describe_comm_state(MPI_Comm comm, int begin, int end, const char *name,
                                              const char *colour, const char *format) {
    return (void)comm, MPE_Describe_info_state(begin, end, name, colour, format);
}

static __inline__ int MPE_Describe_comm_event(MPI_Comm comm, int event, const char *name, const char *colour,
                                              const char *format) {
    return (void)comm, MPE_Describe_info_event(event, name, colour, format);
}

static __inline__ int MPE_Log_comm_event(MPI_Comm comm, int event, const char *bytes) {
    return (void)comm, MPE_Log_info_event(event, bytes);
}

static __inline__ int MPE_Log_comm_send(MPI_Comm comm, int peer, int tag, int size) {
    return (void)comm, MPE_Log_send(peer, tag, size);
}

static __inline__ int MPE_Log_comm_receive(MPI_Comm comm, int peer, int tag, int size) {
    return (void)comm, MPE_Log_receive(peer, tag, size);
}
#endif

#endif
