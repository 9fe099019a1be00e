//! What communicators, windows, files, sessions and datatypes have in common.

use std::sync::{LazyLock, Mutex};

use rankscope_mpi_types::*;

use crate::hints::Hints;
use crate::table::lock;
use crate::{communicator, datatype, file, session, window};

pub struct Facets {
    pub name: String,
    pub hints: Hints,
    /// Null until the program sets one, on this object or on the communicator that it comes from.
    pub handler: Errhandler,
    /// Keys and values, in the order in which they were set.
    pub attributes: Vec<(i32, Attribute)>,
    /// The address and size of the buffer for buffered sends.
    pub send_buffer: Option<(usize, i64)>,
}

impl Facets {
    pub fn new(name: &str, handler: Errhandler, hints: Hints) -> Mutex<Self> {
        Mutex::new(Self { name: name.to_owned(), hints, handler, attributes: Vec::new(), send_buffer: None })
    }
}

/// The error handler of `MPI_FILE_NULL` is that of files yet to be opened.
static NO_FILE: LazyLock<Mutex<Facets>> =
    LazyLock::new(|| Facets::new("", Errhandler::ERRORS_RETURN, Hints::default()));

/// `visit` runs with the facets locked.
pub fn with<R>(object: Object, visit: impl FnOnce(&mut Facets) -> R) -> Result<R> {
    Ok(match object {
        Object::Comm(comm) => visit(&mut lock(&communicator::get(comm)?.facets)),
        Object::Win(win) => visit(&mut lock(&window::get(win)?.facets)),
        Object::File(File::NULL) => visit(&mut lock(&NO_FILE)),
        Object::File(handle) => visit(&mut lock(&file::get(handle)?.facets)),
        Object::Session(handle) => visit(&mut lock(&*session::get(handle)?)),
        Object::Datatype(handle) => visit(&mut lock(&datatype::get(handle)?.facets)),
    })
}
