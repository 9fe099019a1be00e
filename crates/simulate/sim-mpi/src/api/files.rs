//! Opening and closing files, and their sizes, views and pointers.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex};

use rankscope_mpi_types::*;
use rankscope_sim_client::{self as client, CollectiveKind, OperationForm};

use crate::datatype::layout::product;
use crate::file::view::FileView;
use crate::file::{self, AccessDirection, FILES, FileState, OpenFile, failure};
use crate::hints::InfoObject;
use crate::object_common::ObjectCommon;
use crate::objects;
use crate::table::lock;
use crate::{check, communicator, datatype, group};

fn check_mode(mode: i32) -> Result<()> {
    let has = |bits| mode & bits != 0;
    let accesses = (mode & (MODE_RDONLY | MODE_RDWR | MODE_WRONLY)).count_ones();
    ensure!(accesses == 1, ERR_AMODE, "it needs one of MPI_MODE_RDONLY, MPI_MODE_RDWR and MPI_MODE_WRONLY");
    ensure!(
        !has(MODE_RDONLY) || !has(MODE_CREATE | MODE_EXCL),
        ERR_AMODE,
        "a file cannot be created for reading only"
    );
    ensure!(
        !has(MODE_RDWR) || !has(MODE_SEQUENTIAL),
        ERR_AMODE,
        "a sequential file cannot be both read and written"
    );
    Ok(())
}

fn named(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |error| {
        let error = failure(error);
        Error::new(error.code, format!("{}: {}", path.display(), error.detail))
    }
}

/// MPICH's programs may name the kind of file system before a path, as in `lustre:/scratch/out`.
fn without_file_system(path: &Path) -> &Path {
    const KINDS: [&str; 10] =
        ["ufs", "nfs", "xfs", "lustre", "gpfs", "panfs", "pvfs2", "daos", "ime", "quobyte"];
    let mut parts = path.as_os_str().as_bytes().splitn(2, |&byte| byte == b':');
    let is_kind = |word: &[u8]| KINDS.iter().any(|kind| kind.as_bytes().eq_ignore_ascii_case(word));
    match (parts.next(), parts.next()) {
        (Some(kind), Some(rest)) if is_kind(kind) && !RealMpi::OpenMpi.is_current() => {
            Path::new(OsStr::from_bytes(rest))
        }
        _ => path,
    }
}

pub fn file_open(comm: Comm, path: &Path, mode: i32, info: Info) -> Result<File> {
    let (parent, mut hints, path) =
        (communicator::intra(comm)?, InfoObject::given(info)?, without_file_system(path));
    hints.set("filename", &check::beginning(&path.to_string_lossy(), MAX_INFO_VAL as usize - 1));
    check_mode(mode)?;
    parent.meet(CollectiveKind::CommCreate, OperationForm::Hidden, client::SharedBuffer::default());
    let comm = parent.twin();
    let mut options = fs::OpenOptions::new();
    options.read(mode & MODE_WRONLY == 0).write(mode & MODE_RDONLY == 0);
    let creates = mode & MODE_CREATE != 0;
    let size = file::once(&comm, || {
        let file = options.clone().create(creates).create_new(creates && mode & MODE_EXCL != 0).open(path);
        Ok(file.and_then(|file| file.metadata()).map_err(named(path))?.len() as i64)
    })?;
    let file = file::agree(&comm, options.create(creates).open(path).map_err(named(path)))?;
    let pointer = if mode & MODE_APPEND != 0 { size } else { 0 };
    let shared_pointer = file::once(&comm, || {
        let Some(memory) = client::allocate_shared(size_of::<AtomicI64>()) else {
            return refuse!(ERR_NO_MEM, "there is no shared memory left for the file's pointer");
        };
        // SAFETY: the memory is fresh, aligned and large enough.
        unsafe { memory.cast::<i64>().write(pointer) };
        Ok(memory.as_ptr() as i64)
    })? as usize;

    let view = Arc::new(FileView::new(0, Datatype::BYTE, Datatype::BYTE, "native")?);
    let state = Mutex::new(FileState { view, pointer, is_atomic: false, split: None });
    let object_common =
        ObjectCommon::new("", objects::with(ObjectHandle::File(File::NULL), |common| common.handler)?, hints);
    // The program may change its folder before a file is deleted on closing.
    let path = std::path::absolute(path).map_err(named(path))?;
    FILES
        .insert(Arc::new(OpenFile { comm, file, path, mode, shared_pointer, state, object_common }))
        .map(File)
}

pub fn file_close(handle: &mut File) -> Result<()> {
    let file = file::get(*handle)?;
    FILES.remove(std::mem::replace(handle, File::NULL).0)?;
    let release = || {
        let memory = NonNull::new(file.shared_pointer as *mut u8).expect("it was allocated");
        // SAFETY: all members have given up their handles, and only one runs this.
        unsafe { client::free_shared(memory, size_of::<AtomicI64>()) };
        if file.mode & MODE_DELETE_ON_CLOSE != 0 {
            file_delete(&file.path, Info::NULL)?;
        }
        Ok(0)
    };
    file::once(&file.comm, release).map(drop)
}

pub fn file_delete(path: &Path, info: Info) -> Result<()> {
    InfoObject::given(info)?;
    let path = without_file_system(path);
    fs::remove_file(path).map_err(named(path))
}

fn resize(handle: File, size: i64, may_shrink: bool) -> Result<()> {
    let file = file::get(handle)?;
    check::natural(size, "the size")?;
    file.check_seekable()?;
    file.check_mode(AccessDirection::Write)?;
    let resize = || {
        if may_shrink || size > file.size()? {
            file.file.set_len(size as u64).map_err(failure)?;
        }
        Ok(0)
    };
    file::once(&file.comm, resize).map(drop)
}

pub fn file_set_size(handle: File, size: i64) -> Result<()> {
    resize(handle, size, true)
}

pub fn file_preallocate(handle: File, size: i64) -> Result<()> {
    resize(handle, size, false)
}

pub fn file_get_size(handle: File) -> Result<i64> {
    file::get(handle)?.size()
}

pub fn file_get_group(handle: File) -> Result<GroupHandle> {
    group::publish(file::get(handle)?.comm.local.clone())
}

pub fn file_get_amode(handle: File) -> Result<i32> {
    Ok(file::get(handle)?.mode)
}

pub fn file_set_atomicity(handle: File, flag: bool) -> Result<()> {
    let file = file::get(handle)?;
    lock(&file.state).is_atomic = flag;
    file.barrier();
    Ok(())
}

pub fn file_get_atomicity(handle: File) -> Result<bool> {
    Ok(lock(&file::get(handle)?.state).is_atomic)
}

/// All ranks share one machine's cache of the file, so they already see each other's writes.
pub fn file_sync(handle: File) -> Result<()> {
    file::get(handle).map(|file| file.barrier())
}

pub fn file_set_view(
    handle: File,
    displacement: i64,
    etype: Datatype,
    filetype: Datatype,
    representation: &str,
    info: Info,
) -> Result<()> {
    let (file, hints) = (file::get(handle)?, InfoObject::given(info)?);
    let is_sequential = file.mode & MODE_SEQUENTIAL != 0;
    let is_current = is_sequential && displacement == DISPLACEMENT_CURRENT;
    let view = FileView::new(if is_current { 0 } else { displacement }, etype, filetype, representation);
    let view = view.and_then(|view| view.check_order(file.mode & MODE_RDONLY == 0).map(|()| view));
    let mut view = file::agree(&file.comm, view)?;
    let current = file::once(&file.comm, || {
        let offset = file.shared_pointer().swap(0, Ordering::Relaxed);
        if is_current { file_get_byte_offset(handle, offset) } else { Ok(0) }
    })?;
    view.displacement += current;
    lock(&file.object_common).hints.update(&hints);
    let state = &mut lock(&file.state);
    (state.view, state.pointer) = (Arc::new(view), 0);
    Ok(())
}

pub fn file_get_view(handle: File) -> Result<(i64, Datatype, Datatype, String)> {
    let view = file::get(handle)?.view();
    Ok((
        view.displacement,
        view.etype.publish_copy()?,
        view.filetype.publish_copy()?,
        view.representation.clone(),
    ))
}

pub fn file_get_type_extent(handle: File, datatype: Datatype) -> Result<i64> {
    file::get(handle)?.view().extent_of(&datatype::get(datatype)?.layout)
}

pub fn file_get_byte_offset(handle: File, offset: i64) -> Result<i64> {
    let view = file::get(handle)?.view();
    check::natural(offset, "the offset")?;
    Ok(view.locate(product(offset, view.unit)?)?.0)
}

fn sought(file: &OpenFile, current: i64, offset: i64, whence: i32) -> Result<i64> {
    file.check_seekable()?;
    let base = match whence {
        SEEK_SET => 0,
        SEEK_CUR => current,
        SEEK_END => file.view().offset_at(file.size()?),
        _ => return refuse!(ERR_ARG, "{whence} is no place to seek from"),
    };
    check::natural(base.saturating_add(offset), "the position").map(|position| position as i64)
}

pub fn file_seek(handle: File, offset: i64, whence: i32) -> Result<()> {
    let file = file::get(handle)?;
    let position = sought(&file, file_get_position(handle)?, offset, whence)?;
    lock(&file.state).pointer = position;
    Ok(())
}

pub fn file_seek_shared(handle: File, offset: i64, whence: i32) -> Result<()> {
    let file = file::get(handle)?;
    let seek = || {
        let position = sought(&file, file_get_position_shared(handle)?, offset, whence)?;
        Ok(file.shared_pointer().swap(position, Ordering::Relaxed))
    };
    file::once(&file.comm, seek).map(drop)
}

pub fn file_get_position(handle: File) -> Result<i64> {
    Ok(lock(&file::get(handle)?.state).pointer)
}

pub fn file_get_position_shared(handle: File) -> Result<i64> {
    Ok(file::get(handle)?.shared_pointer().load(Ordering::Relaxed))
}
