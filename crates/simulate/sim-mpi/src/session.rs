//! Sessions, which have only the fields that all objects have.

use std::sync::{Arc, Mutex};

use rankscope_mpi_types::{ERR_SESSION, Result, Session};

use crate::object_common::ObjectCommon;
use crate::table::{HandleTable, lock};

pub static SESSIONS: HandleTable<Arc<Mutex<ObjectCommon>>> = HandleTable::new(ERR_SESSION, "session");

pub fn get(session: Session) -> Result<Arc<Mutex<ObjectCommon>>> {
    SESSIONS.get(session.0)
}

/// Groups do not remember their session, so any session's buffer serves all communicators.
pub fn send_buffer() -> Option<(usize, i64)> {
    SESSIONS.find_map(|object_common| lock(object_common).send_buffer)
}
