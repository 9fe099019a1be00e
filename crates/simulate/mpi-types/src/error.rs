//! MPI errors.

use std::borrow::Cow;

use crate::{Comm, Datatype, File, Session, Win};

pub type Result<T> = std::result::Result<T, Error>;

/// Something that has attributes or an error handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ObjectHandle {
    Comm(Comm),
    Win(Win),
    File(File),
    Session(Session),
    Datatype(Datatype),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub code: i32,
    /// What was wrong, for the message of a fatal error.
    pub detail: Cow<'static, str>,
    /// Whose error handler is to run, if not that of the call's own argument.
    pub object: Option<ObjectHandle>,
}

impl Error {
    #[cold]
    pub fn new(code: i32, detail: impl Into<Cow<'static, str>>) -> Self {
        Self { code, detail: detail.into(), object: None }
    }

    #[must_use]
    pub fn on(self, object: ObjectHandle) -> Self {
        Self { object: Some(object), ..self }
    }
}
