//! Which system calls are file access.

use std::fs;

use libc::*;

/// Their first argument is a descriptor, which may also be a pipe's or a socket's.
#[rustfmt::skip]
const ON_DESCRIPTORS: &[i64] = &[
    SYS_read, SYS_write, SYS_pread64, SYS_pwrite64, SYS_readv, SYS_writev, SYS_preadv, SYS_pwritev, SYS_preadv2,
    SYS_pwritev2, SYS_fsync, SYS_fdatasync, SYS_copy_file_range, SYS_ftruncate,
    SYS_fallocate, SYS_close, SYS_fstat, SYS_lseek, SYS_flock, SYS_fcntl, SYS_getdents64, SYS_syncfs,
    #[cfg(target_arch = "x86_64")] SYS_sync_file_range,
    #[cfg(target_arch = "x86_64")] SYS_sendfile,
];
#[rustfmt::skip]
const ON_FILES: &[i64] = &[
    SYS_openat, SYS_newfstatat, SYS_statx, SYS_statfs, SYS_faccessat, SYS_readlinkat, SYS_unlinkat, SYS_renameat2,
    SYS_mkdirat, SYS_truncate, SYS_sync, SYS_msync, SYS_io_getevents, SYS_io_uring_enter,
    // A thread that sleeps outside any system call waits for a page of a mapped file, or of swap.
    -1,
];
/// The older forms of those.
#[rustfmt::skip]
#[cfg(target_arch = "x86_64")]
const ON_FILES_HERE: &[i64] = &[
    SYS_open, SYS_creat, SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_unlink, SYS_rename, SYS_renameat, SYS_mkdir,
    SYS_rmdir,
];
/// `renameat`, which the `libc` crate does not name.
#[cfg(target_arch = "aarch64")]
const ON_FILES_HERE: &[i64] = &[38];

fn names_file(number: i64) -> bool {
    ON_FILES.contains(&number) || ON_FILES_HERE.contains(&number)
}

/// Whether the call can be file access at all.
pub fn may_access_file(number: i64) -> bool {
    ON_DESCRIPTORS.contains(&number) || names_file(number)
}

/// For a call that the process `pid` is in now.
pub fn accesses_file(pid: pid_t, number: i64, first_argument: u64) -> bool {
    // Only the link is read: asking for the file's type could hang with its server.
    let is_file = || {
        let path = fs::read_link(format!("/proc/{pid}/fd/{}", first_argument as i32));
        path.map_or(true, |path| {
            path.is_absolute() && !path.starts_with("/dev/pts") && !path.starts_with("/dev/tty")
        })
    };
    names_file(number) || ON_DESCRIPTORS.contains(&number) && is_file()
}
