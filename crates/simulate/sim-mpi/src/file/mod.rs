//! Files. Each rank reads and writes the real file itself.

pub mod view;

use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};
use std::{fs, io};

use rankscope_mpi_types::*;
use rankscope_sim_client::clock::{self, ChargedWork};
use rankscope_sim_client::{
    self as client, Bytes, CollectiveKind, CommRank, MemberContributions, OperationForm,
};

use self::view::FileView;
use crate::communicator::CommObject;
use crate::datatype::external;
use crate::datatype::layout::product;
use crate::datatype::region::TypedBuffer;
use crate::object_common::ObjectCommon;
use crate::request::active::{ActiveOperation, CompletionWork, OperationOutcome};
use crate::table::{HandleTable, lock};
use crate::{process, words};

pub struct OpenFile {
    pub comm: CommObject,
    pub file: fs::File,
    pub path: PathBuf,
    pub mode: i32,
    /// The address, in all ranks, of the shared file pointer.
    pub shared_pointer: usize,
    pub state: Mutex<FileState>,
    pub object_common: Mutex<ObjectCommon>,
}

pub struct FileState {
    pub view: Arc<FileView>,
    pub pointer: i64,
    /// Accesses are atomic in any case, as one rank runs at a time.
    pub is_atomic: bool,
    /// What the end of the split collective under way will give.
    pub split: Option<OperationOutcome>,
}

pub static FILES: HandleTable<Arc<OpenFile>> = HandleTable::new(ERR_FILE, "file");

pub fn get(file: File) -> Result<Arc<OpenFile>> {
    process::identity()?;
    FILES.get(file.0)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AccessDirection {
    Read,
    Write,
}

/// Where an access begins.
#[derive(Clone, Copy)]
pub enum AccessStart {
    Offset(i64),
    OwnPointer,
    SharedPointer,
    /// At the shared pointer, after the data of all lower ranks.
    InOrder,
}

pub fn failure(error: io::Error) -> Error {
    let class = match error.raw_os_error().unwrap_or(0) {
        libc::ENOENT => ERR_NO_SUCH_FILE,
        libc::EEXIST => ERR_FILE_EXISTS,
        libc::EACCES | libc::EPERM => ERR_ACCESS,
        libc::EROFS => ERR_READ_ONLY,
        libc::ENOSPC => ERR_NO_SPACE,
        libc::EDQUOT => ERR_QUOTA,
        libc::EBUSY | libc::ETXTBSY => ERR_FILE_IN_USE,
        libc::ENAMETOOLONG | libc::ENOTDIR | libc::EISDIR | libc::ELOOP => ERR_BAD_FILE,
        _ => ERR_IO,
    };
    Error::new(class, error.to_string())
}

/// A platform describes no storage, so an access costs the processor time that it takes here, as the program's own
/// `read` and `write` do.
fn charged<T>(access: impl FnOnce() -> T) -> T {
    let now = || clock::real_nanos(libc::CLOCK_THREAD_CPUTIME_ID);
    let began = client::process::settings().is_some_and(|settings| settings.measures_computation).then(now);
    let result = access();
    began.into_iter().for_each(|began| clock::execute(ChargedWork::Real((now() - began) as f64 / 1e9)));
    result
}

fn meet(comm: &CommObject, contribution: client::SharedBuffer) -> MemberContributions {
    comm.meet(CollectiveKind::Barrier, OperationForm::Hidden, contribution)
}

/// Waits for all members. One of them then acts before any goes on, and all get its result.
pub fn once(comm: &CommObject, act: impl FnOnce() -> Result<i64>) -> Result<i64> {
    let mut meeting = meet(comm, client::SharedBuffer::default());
    unpack_result(meeting.digest(|_| pack_result(act())))
}

/// Fails in all members if it has in any.
pub fn agree<T>(comm: &CommObject, own: Result<T>) -> Result<T> {
    let mut meeting = meet(comm, pack_result(own.as_ref().map(|_| 0).map_err(Error::clone)));
    let first_failure = |results: &MemberContributions| {
        let mut results =
            (0..comm.local.len()).map(|member| unpack_result(results.of_local(CommRank(member))));
        pack_result(results.find(Result::is_err).unwrap_or(Ok(0)))
    };
    let common = unpack_result(meeting.digest(first_failure));
    own.and_then(|own| common.map(|_| own))
}

fn pack_result(result: Result<i64>) -> client::SharedBuffer {
    match result {
        Ok(value) => words::pack(&[SUCCESS.into(), value]),
        Err(error) => client::SharedBuffer::copy_of(
            &[&i64::from(error.code).to_ne_bytes(), error.detail.as_bytes()].concat(),
        ),
    }
}

fn unpack_result(packed: &[u8]) -> Result<i64> {
    match words::at(packed, 0) as i32 {
        SUCCESS => Ok(words::at(packed, 1)),
        code => Err(Error::new(code, String::from_utf8_lossy(&packed[words::WORD..]).into_owned())),
    }
}

impl OpenFile {
    pub fn view(&self) -> Arc<FileView> {
        lock(&self.state).view.clone()
    }

    pub fn size(&self) -> Result<i64> {
        Ok(self.file.metadata().map_err(failure)?.len() as i64)
    }

    pub fn shared_pointer(&self) -> &AtomicI64 {
        // SAFETY: the memory is aligned, and stays until all members have closed the file.
        unsafe { AtomicI64::from_ptr(self.shared_pointer as *mut i64) }
    }

    pub fn barrier(&self) {
        meet(&self.comm, client::SharedBuffer::default());
    }

    pub fn check_seekable(&self) -> Result<()> {
        ensure!(
            self.mode & MODE_SEQUENTIAL == 0,
            ERR_UNSUPPORTED_OPERATION,
            "the file is open for sequential access"
        );
        Ok(())
    }

    pub fn check_mode(&self, direction: AccessDirection) -> Result<()> {
        match direction {
            AccessDirection::Read => {
                ensure!(self.mode & MODE_WRONLY == 0, ERR_ACCESS, "the file is open for writing only")
            }
            AccessDirection::Write => {
                ensure!(self.mode & MODE_RDONLY == 0, ERR_READ_ONLY, "the file is open for reading only")
            }
        }
        Ok(())
    }

    /// The data has moved when this returns.
    pub fn access(
        &self,
        direction: AccessDirection,
        start: AccessStart,
        data: &TypedBuffer,
        form: OperationForm,
    ) -> Result<ActiveOperation> {
        self.check_mode(direction)?;
        let view = self.view();
        let len = data.count * view.size_of(&data.layout);
        ensure!(len % view.unit == 0, ERR_TYPE, "{len} bytes are no whole number of etypes of {}", view.unit);
        let position = product(self.advance(start, len / view.unit)?, view.unit)?;
        let moved = charged(|| match direction {
            AccessDirection::Read => self.read(&view, position, data),
            AccessDirection::Write => self.write(&view, position, data),
        })?;
        let (written, read) = match direction {
            AccessDirection::Read => (Bytes::ZERO, Bytes(moved as u64)),
            AccessDirection::Write => (Bytes(moved as u64), Bytes::ZERO),
        };
        let outcome =
            OperationOutcome { status: Status { bytes: moved as i64, ..Status::EMPTY }, result: Ok(()) };
        Ok(ActiveOperation::new(client::file_access(written, read, form), CompletionWork::Known(outcome)))
    }

    /// Gives the offset at which an access of so many etypes begins, and moves its pointer past it.
    fn advance(&self, start: AccessStart, etypes: i64) -> Result<i64> {
        match start {
            AccessStart::Offset(offset) => {
                ensure!(offset >= 0, ERR_ARG, "the offset {offset} is negative");
                self.check_seekable().map(|()| offset)
            }
            AccessStart::OwnPointer => {
                self.check_seekable()?;
                let pointer = &mut lock(&self.state).pointer;
                Ok(std::mem::replace(pointer, pointer.saturating_add(etypes)))
            }
            AccessStart::SharedPointer => Ok(self.shared_pointer().fetch_add(etypes, Ordering::Relaxed)),
            AccessStart::InOrder => {
                let offsets = |lengths: &MemberContributions| {
                    let lengths = (0..self.comm.local.len())
                        .map(|member| words::at(lengths.of_local(CommRank(member)), 0));
                    words::pack(
                        &lengths
                            .map(|len| self.shared_pointer().fetch_add(len, Ordering::Relaxed))
                            .collect::<Vec<_>>(),
                    )
                };
                Ok(words::at(
                    meet(&self.comm, words::pack(&[etypes])).digest(offsets),
                    self.comm.rank.index(),
                ))
            }
        }
    }

    /// Returns how many bytes of memory it filled.
    fn read(&self, view: &FileView, position: i64, room: &TypedBuffer) -> Result<usize> {
        if !view.is_external() {
            return room.fill_with(|bytes| self.read_bytes(view, position, bytes));
        }
        let mut bytes = vec![0; external::size(room)];
        let done = self.read_bytes(view, position, &mut bytes)?;
        external::decode(&bytes[..done], room)
    }

    /// Stops at the end of the file.
    fn read_bytes(&self, view: &FileView, position: i64, bytes: &mut [u8]) -> Result<usize> {
        let mut done = 0;
        while done < bytes.len() {
            let (offset, len) = view.locate(position + done as i64)?;
            let end = bytes.len().min(done.saturating_add(len as usize));
            match self.file.read_at(&mut bytes[done..end], offset as u64) {
                Ok(0) => break,
                Ok(len) => done += len,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(failure(error)),
            }
        }
        Ok(done)
    }

    fn write(&self, view: &FileView, position: i64, data: &TypedBuffer) -> Result<usize> {
        let write = |bytes: &[u8]| {
            let mut done = 0;
            while done < bytes.len() {
                let (offset, len) = view.locate(position + done as i64)?;
                let end = bytes.len().min(done.saturating_add(len as usize));
                self.file.write_all_at(&bytes[done..end], offset as u64).map_err(failure)?;
                done = end;
            }
            Ok(data.len())
        };
        if view.is_external() { write(&external::encode(data)) } else { data.read_with(write) }
    }
}
