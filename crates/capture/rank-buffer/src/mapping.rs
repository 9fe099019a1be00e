//! The memory itself. It is a memfd, so it needs no cleaning up and no file system can fill under it.

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::ptr;

use crate::kept_file::file_size_limit;
use crate::{BufferLayout, TickSource};

/// A mapping that stays for the rest of the process. Only the pages that get used take memory.
pub struct RankBuffer {
    shared: &'static BufferLayout,
    /// Absent where memory cannot be handed to another process, and once it has been.
    fd: Option<OwnedFd>,
}

impl RankBuffer {
    pub fn create() -> io::Result<Self> {
        let fd = memfd(c"rankscope", size_of::<BufferLayout>() as u64).map(OwnedFd::from);
        // SAFETY: the layout holds only atomics and cells of bytes.
        let shared: &BufferLayout = unsafe { map(fd.as_ref().map(AsRawFd::as_raw_fd)) }?;
        shared.set_clock(TickSource::best());
        Ok(Self { shared, fd })
    }

    /// Maps the rank buffer of another process.
    pub(crate) fn adopt(file: File) -> io::Result<Self> {
        if file.metadata()?.len() != size_of::<BufferLayout>() as u64 {
            return Err(io::Error::other(
                "the recorder and the flush daemon come from different versions of rankscope",
            ));
        }
        // SAFETY: as in `create`.
        Ok(Self { shared: unsafe { map(Some(file.as_raw_fd())) }?, fd: None })
    }

    pub fn shared(&self) -> &'static BufferLayout {
        self.shared
    }

    pub(crate) fn take_fd(&mut self) -> Option<OwnedFd> {
        self.fd.take()
    }
}

pub(crate) fn memfd(name: &CStr, len: u64) -> Option<File> {
    // Growing a file past `ulimit -f` raises SIGXFSZ, even this one.
    if file_size_limit() < len {
        return None;
    }
    // SAFETY: the name is a C string.
    let fd = unsafe { libc::syscall(libc::SYS_memfd_create, name.as_ptr(), libc::MFD_CLOEXEC) };
    // SAFETY: the descriptor is new, so nothing else owns it.
    let file = (fd >= 0).then(|| unsafe { File::from_raw_fd(fd as RawFd) })?;
    file.set_len(len).ok().map(|()| file)
}

/// Maps the start of a file for good, or else private zeros.
///
/// # Safety
/// Any bits are valid for `T`, and may change under a shared reference.
pub(crate) unsafe fn map<T>(fd: Option<RawFd>) -> io::Result<&'static T> {
    let flags =
        libc::MAP_NORESERVE | fd.map_or(libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, |_| libc::MAP_SHARED);
    let (len, access) = (size_of::<T>(), libc::PROT_READ | libc::PROT_WRITE);
    // SAFETY: the kernel picks the address, so no other mapping is touched.
    let address = unsafe { libc::mmap(ptr::null_mut(), len, access, flags, fd.unwrap_or(-1), 0) };
    if address == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the advice keeps our own mapping out of core dumps and huge pages. It is never unmapped and is
    // aligned to a page, and the caller promises the rest.
    unsafe {
        libc::madvise(address, len, libc::MADV_DONTDUMP);
        libc::madvise(address, len, libc::MADV_NOHUGEPAGE);
        Ok(&*address.cast())
    }
}
