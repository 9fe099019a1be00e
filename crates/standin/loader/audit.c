/* The loader's auditor: it answers each request for an MPI library with ours, of the same ABI.
 *
 * An auditor lives in a namespace of its own, where libc would be loaded a second time in every rank. So this
 * uses none. Our libraries are in its own folder, which it learns from LD_AUDIT. */
#define _GNU_SOURCE
#include <link.h>
#include <stddef.h>
#include <sys/syscall.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define MAX_LINKS 8

static const char SELF[] = "/librankscope_audit.so";
static const char STANDARD[] = "libmpi_abi.so.1", MPICH[] = "libmpi.so.12", OPEN_MPI[] = "libmpi.so.40";

/* The first pattern that matches a file's name gives our library for it. */
static const struct {
    const char *pattern, *ours;
} RULES[] = {
    {"libmpi_abi.so*", STANDARD},
    {"libmpi.so.12*", MPICH},
    {"libmpifort.so*", MPICH},
    {"libmpicxx.so*", MPICH},
    {"libmpich.so*", MPICH},
    {"libmpichfort.so*", MPICH},
    {"libmpichcxx.so*", MPICH},
    {"libmpi_cray.so*", MPICH},
    {"libmpi_gnu*.so*", MPICH},
    {"libmpifort_gnu*.so*", MPICH},
    {"libmpi.so.40*", OPEN_MPI},
    {"libmpi_mpifh*.so*", OPEN_MPI},
    {"libmpi_usempi*.so*", OPEN_MPI},
    {"libmpi_cxx.so*", OPEN_MPI},
};

static const char *folder;
static size_t folder_length;
/* The library that the process was given last. */
static const char *in_use;
static char answer[4096];

/* `*` stands for any text. */
static int matches(const char *pattern, const char *text) {
    if (*pattern == '*') return matches(pattern + 1, text) || (*text && matches(pattern, text + 1));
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

static long read_link(const char *path, char *target, size_t size) {
    long length;
    __asm__ volatile("syscall" : "=a"(length) : "a"(SYS_readlink), "D"(path), "S"(target), "d"(size) : "rcx", "r11", "memory");
    return length;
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

__attribute__((constructor)) static void find_folder(int count, char **arguments, char **environment) {
    (void)count, (void)arguments;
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
