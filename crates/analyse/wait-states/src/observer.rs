//! The analysis as a stream, for viewers and exporters.

use std::io;

use rankscope_format::{Bytes, CommId, Event, Nanos, WorldRank};
use serde::{Deserialize, Serialize};

use crate::{ClockAlignment, TimedCall, WaitPattern};

/// Which streams an [`Observer`] gets. The others are never built.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ObservedStreams {
    pub events: bool,
    /// The events include the program's own marks, for a [`Nesting`](rankscope_format::Nesting) to follow.
    pub marks: bool,
    pub messages: bool,
    pub epochs: bool,
    pub waits: bool,
    pub critical_path: bool,
}

impl ObservedStreams {
    pub const ALL: Self =
        Self { events: true, marks: true, messages: true, epochs: true, waits: true, critical_path: true };
}

/// Receives the details of an analysis on the calling thread, with moments on the aligned clock.
///
/// They come in batches that advance through the run, the same on every machine. Each rank's events
/// keep their order, and so do each thread's waits. An error ends the analysis.
#[allow(unused_variables)]
pub trait Observer {
    fn streams(&self) -> ObservedStreams {
        ObservedStreams::default()
    }

    /// The share of the work that is done, from 0 to 1.
    fn progress(&mut self, done: f64) {}

    /// Comes before all the rest.
    fn clocks(&mut self, clocks: &ClockAlignment) {}

    fn event(&mut self, rank: WorldRank, event: &Event) -> io::Result<()> {
        Ok(())
    }

    /// Comes after the events of all the calls that it names.
    fn message(&mut self, message: &MatchedMessage) -> io::Result<()> {
        Ok(())
    }

    fn epoch(&mut self, epoch: &RmaEpoch) -> io::Result<()> {
        Ok(())
    }

    fn wait(&mut self, wait: &Wait) -> io::Result<()> {
        Ok(())
    }

    /// Segments come after everything else, from the end of the run to its start.
    fn critical_segment(&mut self, segment: &PathSegment) -> io::Result<()> {
        Ok(())
    }
}

/// A send and the completed receive that took it, both outside any gap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatchedMessage {
    pub comm: CommId,
    pub tag: i32,
    pub bytes: Bytes,
    /// The call that began the send.
    pub send: TimedCall,
    /// The call that posted the receive.
    pub post: TimedCall,
    /// The call that completed the receive, and its exit.
    pub receive: TimedCall,
    pub received: Nanos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EpochKind {
    /// From one fence to the next.
    Fence,
    /// From `MPI_Win_start` to `MPI_Win_complete`, for one target.
    Access,
    /// From `MPI_Win_post` to `MPI_Win_wait`, for one origin.
    Exposure,
    SharedLock,
    ExclusiveLock,
}

/// One rank's side of a one-sided epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RmaEpoch {
    pub kind: EpochKind,
    pub window: CommId,
    /// `None` for a fence and for `MPI_Win_lock_all`.
    pub peer: Option<WorldRank>,
    pub open: TimedCall,
    /// The call that closed it, and its exit.
    pub close: TimedCall,
    pub closed: Nanos,
    /// The one-sided operations that this rank made in it.
    pub accesses: u64,
}

/// A call waited from its entry until `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Wait {
    pub pattern: WaitPattern,
    pub call: TimedCall,
    pub end: Nanos,
    pub cause: TimedCall,
}

impl Wait {
    pub fn length(&self) -> Nanos {
        self.end - self.call.enter
    }
}

/// A stretch of the critical path on one thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PathSegment {
    pub rank: WorldRank,
    pub thread: u32,
    pub from: Nanos,
    pub to: Nanos,
}

/// Observes nothing but the progress.
pub struct ProgressObserver<F>(pub F);

impl<F: FnMut(f64)> Observer for ProgressObserver<F> {
    fn progress(&mut self, done: f64) {
        self.0(done);
    }
}
