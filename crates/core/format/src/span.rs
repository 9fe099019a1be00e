//! A rank's span: its time between `MPI_Init` and `MPI_Finalize`.

use crate::{Action, Event, Nanos, Site};

/// A call that bounds the span.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SpanBound {
    /// The span begins at its exit.
    Init,
    /// The span ends at its entry.
    Finalize,
}

impl SpanBound {
    pub fn of(site: &Site) -> Option<Self> {
        match site.spec().action {
            Action::Init => Some(Self::Init),
            Action::Finalize => Some(Self::Finalize),
            _ => None,
        }
    }
}

/// Whether `event` is inside. A bound is not, even in a simulation, where it may take no time.
pub(crate) fn contains((began, ended): (Nanos, Nanos), event: &Event, bound: Option<SpanBound>) -> bool {
    bound.is_none() && began <= event.enter && event.exit <= ended
}
