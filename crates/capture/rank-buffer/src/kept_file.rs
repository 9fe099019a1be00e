//! A file that the recorder keeps open inside someone else's process.

use std::fs::File;
use std::io;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

pub(crate) struct KeptFile {
    /// Never closed: the program may have closed the descriptor and been given its number again.
    file: ManuallyDrop<File>,
    /// The device and inode.
    identity: (u64, u64),
    /// Where it is opened again, for programs that close every descriptor.
    pub path: PathBuf,
}

impl KeptFile {
    pub fn new(file: File, path: PathBuf) -> io::Result<Self> {
        Ok(Self { identity: identity(&file)?, file: ManuallyDrop::new(file), path })
    }

    pub fn fd(&self) -> RawFd {
        self.file.as_raw_fd()
    }

    pub fn get(&mut self) -> io::Result<&File> {
        if identity(&self.file).ok() != Some(self.identity) {
            let file = File::options().read(true).write(true).open(&self.path)?;
            if identity(&file)? != self.identity {
                return Err(io::Error::other("it was replaced by another file"));
            }
            self.file = ManuallyDrop::new(file);
        }
        Ok(&self.file)
    }
}

/// Makes NFS send a file's data to its server, by closing a descriptor. It costs a local disk nothing.
pub(crate) fn flush(file: &File) {
    drop(file.try_clone());
}

/// Asks for the inode alone. Asked for a file's times, NFS first writes its data back and Lustre asks its servers.
fn identity(file: &File) -> io::Result<(u64, u64)> {
    let mut found = MaybeUninit::<libc::statx>::zeroed();
    let flags = libc::AT_EMPTY_PATH | libc::AT_STATX_DONT_SYNC;
    // SAFETY: the path is a C string, and `found` has room for the answer and is valid as zeros.
    let (status, found) = unsafe {
        let (fd, path) = (file.as_raw_fd(), c"".as_ptr());
        (
            libc::syscall(libc::SYS_statx, fd, path, flags, libc::STATX_INO, found.as_mut_ptr()),
            found.assume_init(),
        )
    };
    match status {
        0 => Ok((libc::makedev(found.stx_dev_major, found.stx_dev_minor), found.stx_ino)),
        // Linux has the call since 4.11, and some containers forbid it.
        _ => file.metadata().map(|metadata| (metadata.dev(), metadata.ino())),
    }
}

/// `ulimit -f`, past which a write would kill the program with SIGXFSZ.
pub(crate) fn file_size_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: u64::MAX, rlim_max: u64::MAX };
    // SAFETY: `limit` is valid for writing.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    limit.rlim_cur
}
