/* The system calls that we use and for which glibc 2.17 exports no function. On 64-bit Linux the kernel's `struct stat`
   is glibc's. */
#include <linux/fcntl.h>
#include <sys/syscall.h>

long syscall(long number, ...) __attribute__((visibility("default")));

int fstat64(int file, void *status) {
    return (int)syscall(SYS_fstat, file, status);
}

int fstatat64(int folder, const char *path, void *status, int flags) {
    return (int)syscall(SYS_newfstatat, folder, path, status, flags);
}

int stat64(const char *path, void *status) {
    return fstatat64(AT_FDCWD, path, status, 0);
}

int lstat64(const char *path, void *status) {
    return fstatat64(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

int memfd_create(const char *name, unsigned flags) {
    return (int)syscall(SYS_memfd_create, name, flags);
}
