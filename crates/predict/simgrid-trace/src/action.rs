//! What a line of a trace asks for. Sizes are in bytes, and ranks are the world's.

use rankscope_format::{CollectiveKind, SendMode};

#[derive(Clone, Debug, PartialEq)]
pub enum TraceAction {
    Init,
    /// Requests that are still pending are waited for at the end of the rank's actions, not here.
    Finalize,
    Compute {
        flops: f64,
    },
    Sleep {
        seconds: f64,
    },
    /// A non-blocking one has a `request`. A `target` of `None` is `MPI_PROC_NULL`.
    Send {
        target: Option<u32>,
        tag: i32,
        bytes: u64,
        mode: SendMode,
        request: Option<RequestKey>,
    },
    /// `None` is a wildcard. The sender's size sets the cost.
    Recv {
        source: Option<u32>,
        tag: Option<i32>,
        request: Option<RequestKey>,
    },
    /// Both tags are 0.
    SendRecv {
        target: u32,
        bytes: u64,
        source: Option<u32>,
    },
    /// Waits for the oldest request with this key. See [`PendingRequests`](crate::PendingRequests).
    Wait(RequestKey),
    /// One `MPI_Test` of the oldest request with this key.
    Test(RequestKey),
    /// Waits for every pending request.
    WaitAll,
    Collective(Box<TraceCollective>),
}

/// How a trace names a request: by its envelope, as written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RequestKey {
    pub source: i32,
    pub target: i32,
    pub tag: i32,
}

/// A blocking collective of the whole world. The fields mean what those of
/// [`Op::Collective`](rankscope_format::Op::Collective) do; what MPI ignores on this rank is 0 or empty.
#[derive(Clone, Debug, PartialEq)]
pub struct TraceCollective {
    pub kind: CollectiveKind,
    pub root: Option<u32>,
    pub sent: u64,
    pub received: u64,
    /// One size for each rank, if the kind sends by peer.
    pub sent_to: Vec<u64>,
    /// One size for each rank, if the kind receives by peer.
    pub received_from: Vec<u64>,
    /// What the rank computes after a reduction.
    pub flops: f64,
}

impl TraceAction {
    /// The MPI function that the action stands for, if any.
    pub fn function(&self) -> Option<&'static str> {
        use CollectiveKind::*;
        Some(match self {
            Self::Compute { .. } | Self::Sleep { .. } => return None,
            Self::Init => "MPI_Init",
            Self::Finalize => "MPI_Finalize",
            Self::Send { mode: SendMode::Synchronous, request: None, .. } => "MPI_Ssend",
            Self::Send { mode: SendMode::Synchronous, .. } => "MPI_Issend",
            Self::Send { mode: SendMode::Buffered, request: None, .. } => "MPI_Bsend",
            Self::Send { mode: SendMode::Buffered, .. } => "MPI_Ibsend",
            Self::Send { request: None, .. } => "MPI_Send",
            Self::Send { .. } => "MPI_Isend",
            Self::Recv { request: None, .. } => "MPI_Recv",
            Self::Recv { .. } => "MPI_Irecv",
            Self::SendRecv { .. } => "MPI_Sendrecv",
            Self::Wait(_) => "MPI_Wait",
            Self::Test(_) => "MPI_Test",
            Self::WaitAll => "MPI_Waitall",
            Self::Collective(collective) => match collective.kind {
                Barrier => "MPI_Barrier",
                Bcast => "MPI_Bcast",
                Gather => "MPI_Gather",
                Gatherv => "MPI_Gatherv",
                Scatter => "MPI_Scatter",
                Scatterv => "MPI_Scatterv",
                Allgather => "MPI_Allgather",
                Allgatherv => "MPI_Allgatherv",
                Alltoall => "MPI_Alltoall",
                Alltoallv => "MPI_Alltoallv",
                Reduce => "MPI_Reduce",
                Allreduce => "MPI_Allreduce",
                ReduceScatter => "MPI_Reduce_scatter",
                Scan => "MPI_Scan",
                Exscan => "MPI_Exscan",
                _ => return None,
            },
        })
    }
}
