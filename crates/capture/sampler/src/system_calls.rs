//! Which system calls are file access.

use std::fs;

use libc::*;

/// Their first argument is a descriptor, which may also be a pipe's or a socket's.
#[rustfmt::skip]
const ON_DESCRIPTORS: [i64; 24] = [
    SYS_read, SYS_write, SYS_pread64, SYS_pwrite64, SYS_readv, SYS_writev, SYS_preadv, SYS_pwritev, SYS_preadv2,
    SYS_pwritev2, SYS_fsync, SYS_fdatasync, SYS_sync_file_range, SYS_sendfile, SYS_copy_file_range, SYS_ftruncate,
    SYS_fallocate, SYS_close, SYS_fstat, SYS_lseek, SYS_flock, SYS_fcntl, SYS_getdents64, SYS_syncfs,
];
#[rustfmt::skip]
const ON_FILES: [i64; 25] = [
    SYS_open, SYS_openat, SYS_creat, SYS_stat, SYS_lstat, SYS_newfstatat, SYS_statx, SYS_statfs, SYS_access,
    SYS_faccessat, SYS_readlink, SYS_unlink, SYS_unlinkat, SYS_rename, SYS_renameat, SYS_renameat2, SYS_mkdir,
    SYS_mkdirat, SYS_rmdir, SYS_truncate, SYS_sync, SYS_msync, SYS_io_getevents, SYS_io_uring_enter,
    // A thread that sleeps outside any system call waits for a page of a mapped file, or of swap.
    -1,
];

/// Whether the call can be file access at all.
pub fn may_access_file(number: i64) -> bool {
    ON_DESCRIPTORS.contains(&number) || ON_FILES.contains(&number)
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
    ON_FILES.contains(&number) || ON_DESCRIPTORS.contains(&number) && is_file()
}

/// The number of the system call that these bytes of x86-64 code end in, where they set it as the C library does.
pub fn ending(code: &[u8]) -> Option<i64> {
    match *code {
        [.., 0xb8, a, b, c, d, 0x0f, 0x05] => Some(i32::from_le_bytes([a, b, c, d]).into()),
        [.., 0x31, 0xc0, 0x0f, 0x05] => Some(SYS_read),
        _ => None,
    }
}
