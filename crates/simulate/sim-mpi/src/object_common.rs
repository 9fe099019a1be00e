//! What communicators, windows, files, sessions and datatypes have in common.

use std::sync::{LazyLock, Mutex};

use rankscope_mpi_types::*;

use crate::hints::InfoObject;
use crate::table::lock;
use crate::{communicator, datatype, file, session, window};

pub struct ObjectCommon {
    pub name: String,
    pub hints: InfoObject,
    /// Null until the program sets one, on this object or on the communicator that it comes from.
    pub handler: Errhandler,
    /// Keys and values, in the order in which they were set.
    pub attributes: Vec<(i32, Attribute)>,
    /// The address and size of the buffer for buffered sends.
    pub send_buffer: Option<(usize, i64)>,
}

impl ObjectCommon {
    pub fn new(name: &str, handler: Errhandler, hints: InfoObject) -> Mutex<Self> {
        Mutex::new(Self { name: name.to_owned(), hints, handler, attributes: Vec::new(), send_buffer: None })
    }
}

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
