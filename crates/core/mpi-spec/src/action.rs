//! What functions do, as far as a tool must follow it.

use crate::{CollectiveKind, numbered_enum};

/// Functions with one action differ only in which parameters they have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Init,
    Finalize,
    SessionInit,
    SessionFinalize,
    Abort,
    Pcontrol,
    Send(SendMode),
    Recv,
    Sendrecv,
    /// The four probes; the matched ones have a `message` parameter.
    Probe,
    MatchedRecv,
    Start,
    /// The eight Wait and Test calls.
    Complete,
    /// Asks about requests without completing them.
    Peek,
    Cancel,
    FreeRequest,
    Collect(CollectiveKind),
    NewComm(Derivation),
    FreeComm,
    NewWindow,
    FreeWindow,
    Fence,
    Rma(RmaKind),
    Sync(RmaSyncKind),
    Read,
    Write,
    CommitType,
    FreeType,
    FreeGroup,
    Other,
}

/// What all members of a new communicator have in common, from which its identity follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Derivation {
    /// A collective call on a parent whose members it keeps.
    Duplicate,
    /// A collective call on a parent.
    Parent,
    /// Only its members, and a tag if the call has one.
    Members,
}

numbered_enum! {
    pub enum SendMode {
        Standard = 0,
        Buffered = 1,
        Synchronous = 2,
        Ready = 3,
        /// Matches partitioned receives only. One start is one message.
        Partitioned = 4,
    }
}

numbered_enum! {
    pub enum RmaKind {
        Put = 0,
        Get = 1,
        Accumulate = 2,
        GetAccumulate = 3,
        FetchAndOp = 4,
        CompareAndSwap = 5,
    }
}

numbered_enum! {
    /// One-sided synchronisation other than the fence, which is a collective.
    pub enum RmaSyncKind {
        Post = 0,
        Start = 1,
        Complete = 2,
        /// `MPI_Win_wait`, or an `MPI_Win_test` that succeeded.
        Wait = 3,
        /// In the table this stands for `MPI_Win_lock` too, whose argument may make it exclusive.
        LockShared = 4,
        LockExclusive = 5,
        Unlock = 6,
        Flush = 7,
        FlushLocal = 8,
    }
}
