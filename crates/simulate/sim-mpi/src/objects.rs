//! From a handle of any kind to the fields that all objects have.

use std::sync::{LazyLock, Mutex};

use rankscope_mpi_types::*;

use crate::hints::InfoObject;
use crate::object_common::ObjectCommon;
use crate::table::lock;
use crate::{communicator, datatype, file, session, window};

/// The error handler of `MPI_FILE_NULL` is that of files yet to be opened.
static NO_FILE: LazyLock<Mutex<ObjectCommon>> =
    LazyLock::new(|| ObjectCommon::new("", Errhandler::ERRORS_RETURN, InfoObject::default()));

/// `visit` runs with the common fields locked.
pub fn with<R>(object: ObjectHandle, visit: impl FnOnce(&mut ObjectCommon) -> R) -> Result<R> {
    Ok(match object {
        ObjectHandle::Comm(comm) => visit(&mut lock(&communicator::get(comm)?.object_common)),
        ObjectHandle::Win(win) => visit(&mut lock(&window::get(win)?.object_common)),
        ObjectHandle::File(File::NULL) => visit(&mut lock(&NO_FILE)),
        ObjectHandle::File(handle) => visit(&mut lock(&file::get(handle)?.object_common)),
        ObjectHandle::Session(handle) => visit(&mut lock(&*session::get(handle)?)),
        ObjectHandle::Datatype(handle) => visit(&mut lock(&datatype::get(handle)?.object_common)),
    })
}
