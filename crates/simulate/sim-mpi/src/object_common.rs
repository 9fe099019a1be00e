//! What communicators, windows, files, sessions and datatypes have in common.

use std::sync::Mutex;

use rankscope_mpi_types::*;

use crate::hints::InfoObject;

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
