/* The loader's auditor: it answers each request for an MPI library with ours, of the same ABI.
 *
 * An auditor lives in a namespace of its own, where libc would be loaded a second time in every rank. So this
 * uses none. Our libraries are in its own folder, which it learns from LD_AUDIT.
 *
 * It runs before any of the program's code, so it can also put our library back into an LD_PRELOAD that has lost it. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <link.h>
#include <stddef.h>
#include <sys/syscall.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define MAX_LINKS 8
/* Linux allows a program's arguments and environment no more bytes than this together. */
#define MAX_COMMAND (6 << 20)

static const char SELF[] = "/librankscope_audit.so", PRELOADED[] = "librankscope_standin.so";
static const char STANDARD[] = "libmpi_abi.so.1", MPICH[] = "libmpi.so.12", OPEN_MPI[] = "libmpi.so.40";

/* The first pattern that matches a file's name gives our library for it. */
static const struct {
    const char *pattern, *ours;
} RULES[] = {
    {"libmpi_abi.so*", STANDARD},
    {"libmpi.so.40*", OPEN_MPI},
    {"libmpi_mpifh*.so*", OPEN_MPI},
    {"libmpi_usempi*.so*", OPEN_MPI},
    {"libmpi_cxx.so*", OPEN_MPI},
    {"libmpi.so.12*", MPICH},
    {"libmpifort.so*", MPICH},
    {"libmpicxx.so*", MPICH},
    {"libmpich.so*", MPICH},
    {"libmpichfort.so*", MPICH},
    {"libmpichcxx.so*", MPICH},
    /* Cray names each library for its compiler, as in libmpi_nvidia.so.12 and libmpifort_gnu_123.so.12. Its
     * libmpi_gtl_cuda.so.0 is no MPI. The names with "mpich" are those of its older systems. */
    {"libmpi_*.so.12*", MPICH},
    {"libmpi_amd*.so*", MPICH},
    {"libmpi_aocc*.so*", MPICH},
    {"libmpi_cray*.so*", MPICH},
    {"libmpi_gnu*.so*", MPICH},
    {"libmpi_intel*.so*", MPICH},
    {"libmpi_nvidia*.so*", MPICH},
    {"libmpifort_*.so*", MPICH},
    {"libmpicxx_*.so*", MPICH},
    {"libmpich_*.so*", MPICH},
    {"libmpichf90_*.so*", MPICH},
    {"libmpichcxx_*.so*", MPICH},
};

static const char *folder;
static size_t folder_length;
/* The library that the process was given last. */
static const char *in_use;
static char answer[4096];

/* `*` stands for any text. */
static int matches(const char *pattern, const char *text) {
    if (*pattern == '*') {
        while (!matches(pattern + 1, text))
            if (!*text++) return 0;
        return 1;
    }
    return *pattern == *text && (!*text || matches(pattern + 1, text + 1));
}

static const char *file_name(const char *path) {
    const char *name = path;
    for (; *path; path++)
        if (*path == '/') name = path + 1;
    return name;
}

static char *append(char *end, const char *text, size_t most) {
    for (; most && *text; most--) *end++ = *text++;
    *end = 0;
    return end;
}

static long system_call(long number, long first, long second, long third, long fourth) {
#if defined(__aarch64__)
    register long x8 __asm__("x8") = number, result __asm__("x0") = first;
    register long x1 __asm__("x1") = second, x2 __asm__("x2") = third, x3 __asm__("x3") = fourth;
    __asm__ volatile("svc 0" : "+r"(result) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
#else
    register long r10 __asm__("r10") = fourth;
    long result = number;
    __asm__ volatile("syscall" : "+a"(result) : "D"(first), "S"(second), "d"(third), "r"(r10) : "rcx", "r11", "memory");
#endif
    return result;
}

static long read_link(const char *path, char *target, size_t size) {
    return system_call(SYS_readlinkat, AT_FDCWD, (long)path, (long)target, (long)size);
}

static const char *by_name(const char *path) {
    for (size_t i = 0; i < COUNT(RULES); i++)
        if (matches(RULES[i].pattern, file_name(path))) return RULES[i].ours;
    return NULL;
}

/* A plain `libmpi.so` does not tell its ABI, but the name that it links to does. */
static const char *by_link(const char *path) {
    char link[4096], target[1024];
    if (append(link, path, sizeof link - 1) == link + sizeof link - 1) return NULL;
    for (int i = 0; i < MAX_LINKS; i++) {
        long length = read_link(link, target, sizeof target - 1);
        if (length <= 0) break;
        target[length] = 0;
        if (by_name(target)) return by_name(target);
        size_t kept = *target == '/' ? 0 : (size_t)(file_name(link) - link);
        append(link + kept, target, sizeof link - 1 - kept);
    }
    return NULL;
}

static void find_folder(char **environment) {
    for (; *environment; environment++) {
        if (!matches("LD_AUDIT=*", *environment)) continue;
        const char *start = *environment + sizeof "LD_AUDIT";
        for (const char *at = start; *at; at++) {
            size_t same = 0;
            while (SELF[same] && at[same] == SELF[same]) same++;
            if (*at == ':') start = at + 1;
            if (!SELF[same] && at - start < 4000) folder = start, folder_length = at - start + 1;
        }
    }
    /* Programs may overwrite their environment, as those do that set their title. */
    if (folder) append(answer, folder, folder_length);
}

/* Starts this process's program again. The arguments are the kernel's, as a loader that was run by name has
 * removed its own. It returns only if that fails. */
static void execute_again(char **environment) {
    static char words[MAX_COMMAND];
    long file = system_call(SYS_openat, AT_FDCWD, (long)"/proc/self/cmdline", O_RDONLY | O_CLOEXEC, 0);
    long length = 0, more, count = 0;
    if (file < 0) return;
    while ((more = system_call(SYS_read, file, (long)(words + length), MAX_COMMAND - length, 0)) > 0) length += more;
    system_call(SYS_close, file, 0, 0, 0);

    for (long i = 0; i < length; i++) count += !words[i];
    char *arguments[count + 1], **next = arguments;
    for (long i = 0; i < length; i++)
        if (i == 0 || !words[i - 1]) *next++ = words + i;
    *next = NULL;

    /* The process is named for the path, so the link itself serves only for a file that has none. */
    char path[4096];
    length = read_link("/proc/self/exe", path, sizeof path - 1);
    path[length > 0 ? length : 0] = 0;
    system_call(SYS_execve, (long)path, (long)arguments, (long)environment, 0);
    system_call(SYS_execve, (long)"/proc/self/exe", (long)arguments, (long)environment, 0);
}

/* A script may have set or cleared LD_PRELOAD. Loading our library later would not do: its clocks must come before
 * libc's. The loader has read the variable by now, so the process starts again with ours behind the script's. */
static void restore_preload(char **environment) {
    const char *theirs = "";
    size_t count = 0, length = 0;
    for (; environment[count]; count++)
        if (matches("LD_PRELOAD=*", environment[count])) theirs = environment[count] + sizeof "LD_PRELOAD";
    if (matches("*/librankscope_standin.so*", theirs)) return;
    while (theirs[length]) length++;

    char preload[sizeof "LD_PRELOAD=:" + length + folder_length + sizeof PRELOADED];
    char *end = append(append(preload, "LD_PRELOAD=", sizeof preload), theirs, length);
    end = append(append(end, ":", length > 0), folder, folder_length);
    append(end, PRELOADED, sizeof PRELOADED);

    char *restored[count + 2], **next = restored;
    for (; *environment; environment++)
        if (!matches("LD_PRELOAD=*", *environment)) *next++ = *environment;
    next[0] = preload, next[1] = NULL;
    execute_again(restored);
}

__attribute__((constructor)) static void start(int count, char **arguments, char **environment) {
    (void)count, (void)arguments;
    find_folder(environment);
    if (folder) restore_preload(environment);
}

unsigned la_version(unsigned version) { return version < LAV_CURRENT ? version : LAV_CURRENT; }

/* The loader asks first with the name as it was requested, then with each path where it looks for it. */
char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag) {
    (void)cookie;
    if (!folder || !matches("libmpi*", file_name(name))) return (char *)name;
    const char *ours = by_name(name);
    if (matches("libmpi.so", file_name(name))) {
        if (flag != LA_SER_ORIG || name != file_name(name)) ours = by_link(name);
        if (!ours) ours = in_use;
    }
    if (!ours) return (char *)name;
    append(answer + folder_length, in_use = ours, sizeof STANDARD);
    return answer;
}
