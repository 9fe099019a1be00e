//! A rank's span: its time between `MPI_Init` and `MPI_Finalize`.

use crate::{Event, Nanos};

/// A call that bounds the span.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Bound {
    /// The span begins at its exit.
    Init,
    /// The span ends at its entry.
    Finalize,
}

impl Bound {
    pub fn of(function: &str) -> Option<Self> {
        match function {
            "MPI_Init" | "MPI_Init_thread" => Some(Self::Init),
            "MPI_Finalize" => Some(Self::Finalize),
            _ => None,
        }
    }
}

/// Whether `event` is inside. A bound is not, even in a simulation, where it may take no time.
pub(crate) fn contains((began, ended): (Nanos, Nanos), event: &Event, bound: Option<Bound>) -> bool {
    bound.is_none() && began <= event.enter && event.exit <= ended
}
