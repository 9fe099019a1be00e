//! Sessions, which have nothing but their facets.

use std::sync::{Arc, Mutex};

use rankscope_mpi_types::{ERR_SESSION, Result, Session};

use crate::facets::Facets;
use crate::table::{Table, lock};

pub static SESSIONS: Table<Arc<Mutex<Facets>>> = Table::new(ERR_SESSION, "session");

pub fn get(session: Session) -> Result<Arc<Mutex<Facets>>> {
    SESSIONS.get(session.0)
}

/// Groups do not remember their session, so any session's buffer serves all communicators.
pub fn send_buffer() -> Option<(usize, i64)> {
    SESSIONS.find_map(|facets| lock(facets).send_buffer)
}
