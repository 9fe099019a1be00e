/* MPE's logging calls for C and Fortran. This is linked into the user's program, and passes each call to
 * the recorder if one is preloaded. It uses no MPI, so that one object serves them all. */
#define _GNU_SOURCE
#define RANKSCOPE_MPE_WITHOUT_MPI
#include "mpe.h"

#include <dlfcn.h>
#include <string.h>

/* Above the small numbers that programs choose for themselves. */
enum { FIRST_NUMBER = 600 };
enum part { PAYLOADS, ARROWS };

static void (*mark)(int number, int value);
static void (*label)(int begin, int end, const char *name, size_t, const char *colour, size_t);
static void (*switch_recording)(int on, void *caller);
static void (*unsupported)(int part);

static int numbers_given, initialized, finished;

/* Before the program's own constructors, which may log. */
__attribute__((constructor(101))) static void find_recorder(void) {
    *(void **)&mark = dlsym(RTLD_DEFAULT, "rankscope_mark");
    *(void **)&label = dlsym(RTLD_DEFAULT, "rankscope_label");
    *(void **)&switch_recording = dlsym(RTLD_DEFAULT, "rankscope_switch");
    *(void **)&unsupported = dlsym(RTLD_DEFAULT, "rankscope_unsupported");
    dlerror();
}

static int describe(int begin, int end, const char *name, size_t name_len, const char *colour, size_t colour_len) {
    if (label) label(begin, end, name, name_len, colour, colour_len);
    return MPE_LOG_OK;
}

static int turn(int on, void *caller) {
    if (switch_recording) switch_recording(on, caller);
    return MPE_LOG_OK;
}

static int ignore(enum part part) {
    static char told[2];
    if (unsupported && !__atomic_test_and_set(&told[part], __ATOMIC_RELAXED)) unsupported(part);
    return MPE_LOG_OK;
}

static int take_numbers(int count) {
    return FIRST_NUMBER + __atomic_fetch_add(&numbers_given, count, __ATOMIC_RELAXED);
}

static size_t length(const char *text) { return text ? strlen(text) : 0; }

int MPE_Init_log(void) {
    initialized = 1;
    finished = 0;
    return MPE_LOG_OK;
}

int MPE_Finish_log(const char *file) {
    finished = initialized;
    return MPE_LOG_OK;
}

int MPE_Initialized_logging(void) { return initialized + finished; }
int MPE_Log_sync_clocks(void) { return MPE_LOG_OK; }
int MPE_Stop_log(void) { return turn(0, __builtin_return_address(0)); }
int MPE_Start_log(void) { return turn(1, __builtin_return_address(0)); }

int MPE_Log_get_event_number(void) { return take_numbers(1); }

int MPE_Log_get_solo_eventID(int *event) {
    *event = take_numbers(1);
    return MPE_LOG_OK;
}

/* Without a name the pair is still a state. */
int MPE_Log_get_state_eventIDs(int *begin, int *end) {
    *begin = take_numbers(2);
    *end = *begin + 1;
    return describe(*begin, *end, NULL, 0, NULL, 0);
}

int MPE_Describe_state(int begin, int end, const char *name, const char *colour) {
    return describe(begin, end, name, length(name), colour, length(colour));
}

int MPE_Describe_info_state(int begin, int end, const char *name, const char *colour, const char *format) {
    return MPE_Describe_state(begin, end, name, colour);
}

int MPE_Describe_event(int event, const char *name, const char *colour) {
    return MPE_Describe_state(event, event, name, colour);
}

int MPE_Describe_info_event(int event, const char *name, const char *colour, const char *format) {
    return MPE_Describe_state(event, event, name, colour);
}

int MPE_Log_event(int event, int data, const char *bytes) {
    if (mark) mark(event, data);
    return MPE_LOG_OK;
}

int MPE_Log_bare_event(int event) { return MPE_Log_event(event, 0, NULL); }
int MPE_Log_info_event(int event, const char *bytes) { return MPE_Log_event(event, 0, NULL); }

int MPE_Log_pack(MPE_LOG_BYTES bytes, int *position, char token, int count, const void *data) {
    return ignore(PAYLOADS);
}

int MPE_Log_send(int peer, int tag, int size) { return ignore(ARROWS); }
int MPE_Log_receive(int peer, int tag, int size) { return ignore(ARROWS); }

/* Fortran passes everything by address, pads text with blanks, and adds each text's length after the other
 * arguments: as an int or a size_t, whose lower half is the same. Trailing arguments that a function does not
 * need are not declared. */
typedef const int *in;
typedef const char *text;

static size_t trimmed(text padded, int len) {
    size_t used = strnlen(padded, len > 0 ? len : 0);
    while (used > 0 && padded[used - 1] == ' ') used--;
    return used;
}

int mpe_init_log_(void) { return MPE_Init_log(); }
int mpe_finish_log_(void) { return MPE_Finish_log(NULL); }
int mpe_initialized_logging_(void) { return MPE_Initialized_logging(); }
int mpe_log_sync_clocks_(void) { return MPE_LOG_OK; }
int mpe_stop_log_(void) { return turn(0, __builtin_return_address(0)); }
int mpe_start_log_(void) { return turn(1, __builtin_return_address(0)); }
int mpe_log_get_event_number_(void) { return MPE_Log_get_event_number(); }
int mpe_log_get_solo_eventid_(int *event) { return MPE_Log_get_solo_eventID(event); }
int mpe_log_get_state_eventids_(int *begin, int *end) { return MPE_Log_get_state_eventIDs(begin, end); }

int mpe_describe_state_(in begin, in end, text name, text colour, int name_len, int colour_len) {
    return describe(*begin, *end, name, trimmed(name, name_len), colour, trimmed(colour, colour_len));
}

int mpe_describe_info_state_(in begin, in end, text name, text colour, text format, int name_len, int colour_len) {
    return mpe_describe_state_(begin, end, name, colour, name_len, colour_len);
}

int mpe_describe_comm_state_(in comm, in begin, in end, text name, text colour, text format, int name_len,
                             int colour_len) {
    return mpe_describe_state_(begin, end, name, colour, name_len, colour_len);
}

int mpe_describe_event_(in event, text name, text colour, int name_len, int colour_len) {
    return mpe_describe_state_(event, event, name, colour, name_len, colour_len);
}

int mpe_describe_info_event_(in event, text name, text colour, text format, int name_len, int colour_len) {
    return mpe_describe_state_(event, event, name, colour, name_len, colour_len);
}

int mpe_describe_comm_event_(in comm, in event, text name, text colour, text format, int name_len, int colour_len) {
    return mpe_describe_state_(event, event, name, colour, name_len, colour_len);
}

int mpe_log_event_(in event, in data) { return MPE_Log_event(*event, *data, NULL); }
int mpe_log_bare_event_(in event) { return MPE_Log_bare_event(*event); }
int mpe_log_info_event_(in event) { return MPE_Log_bare_event(*event); }
int mpe_log_comm_event_(in comm, in event) { return MPE_Log_bare_event(*event); }
int mpe_log_pack_(void) { return ignore(PAYLOADS); }
int mpe_log_send_(void) { return ignore(ARROWS); }
int mpe_log_comm_send_(void) { return ignore(ARROWS); }
int mpe_log_receive_(void) { return ignore(ARROWS); }
int mpe_log_comm_receive_(void) { return ignore(ARROWS); }
