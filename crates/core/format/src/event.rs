//! What a rank's timeline is made of.

use rankscope_mpi_spec::numbered_enum;

use crate::{
    Bytes, CollectiveKind, CommId, Nanos, RequestId, RmaKind, RmaSyncKind, SendMode, SiteId, VariableId,
    WorldRank,
};

/// A stretch of one thread's time. A rank's events come in the order in which they ended, exactly so
/// within a thread and nearly so between threads.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Event {
    pub kind: EventKind,
    pub site: SiteId,
    /// Numbered from 0 in each rank; the number of a thread that has ended is used again.
    pub thread: u32,
    /// Made from a callback, inside another call of this thread that comes later in the timeline.
    pub nested: bool,
    pub enter: Nanos,
    pub exit: Nanos,
    /// What the call did. Empty if it failed, or named only `MPI_PROC_NULL` or idle requests.
    pub ops: Vec<Op>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EventKind {
    /// One MPI call.
    #[default]
    Call,
    /// Failed polls with no other call between them, from the first entry to the last exit, or to the entry of the poll
    /// that succeeds. The ops are [`Op::Polls`], and then at most one [`Op::LongGaps`].
    Polls,
    /// Recording was paused, or calls were [dropped](Event::is_dropped). The ops keep matching in step, and happened at unknown times within the
    /// gap: [`Op::Skipped`], completions of earlier requests, and receives still pending at its end.
    Gap,
    /// Damage took the events between the last one and the next. Later operations cannot be matched.
    /// Only `kind` has a meaning.
    Lost,
    /// The program logged a moment of its own, which is no MPI call. The ops are all [`Op::Mark`], and
    /// `site` is any of the run's. Only [`Timeline::with_marks`](crate::Timeline::with_marks) gives these.
    Mark,
}

impl Event {
    /// Whether it is a gap whose calls the totals count, unlike those of a pause.
    pub fn is_dropped(&self) -> bool {
        self.kind == EventKind::Gap && matches!(self.ops.first(), Some(Op::Dropped { .. }))
    }

    /// A call by the first thread.
    pub fn call(site: SiteId, enter: Nanos, exit: Nanos, ops: Vec<Op>) -> Self {
        Self { site, enter, exit, ops, ..Self::default() }
    }

    /// A mark by the first thread.
    pub fn mark(at: Nanos, number: i32) -> Self {
        let ops = vec![Op::Mark { number, value: 0, skipped: 0 }];
        Self { kind: EventKind::Mark, enter: at, exit: at, ops, ..Self::default() }
    }
}

/// One thing that a call did. Peers are world ranks, or [`WorldRank::OUTSIDE`]. An op with a `request`
/// begins an operation that [`Op::Received`], [`Op::Completed`], [`Op::Cancelled`] or [`Op::Freed`] ends.
/// Persistent operations appear in the call that starts them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Send {
        comm: CommId,
        peer: WorldRank,
        tag: i32,
        bytes: Bytes,
        mode: SendMode,
        request: Option<RequestId>,
    },
    /// A blocking receive, with the message's true source, tag and size. A matched probe is one too:
    /// it has a `request`, which the call that takes the data ends with [`Op::Completed`].
    Recv {
        comm: CommId,
        peer: WorldRank,
        tag: i32,
        bytes: Bytes,
        request: Option<RequestId>,
    },
    /// A non-blocking receive; `None` is a wildcard. Receives match in the order of their posting.
    PostRecv {
        comm: CommId,
        peer: Option<WorldRank>,
        tag: Option<i32>,
        partitioned: bool,
        request: RequestId,
    },
    /// The end of an [`Op::PostRecv`], with the message's true source, tag and size.
    Received {
        request: RequestId,
        peer: WorldRank,
        tag: i32,
        bytes: Bytes,
    },
    Completed {
        request: RequestId,
    },
    /// The operation never took place.
    Cancelled {
        request: RequestId,
    },
    /// The operation goes on, but its end will not be seen.
    Freed {
        request: RequestId,
    },
    /// Follows the [`Op::Cancelled`] of a send, to take it out of the totals.
    Withdrawn {
        site: SiteId,
        peer: WorldRank,
        bytes: Bytes,
    },
    /// A probe found this message and left it in place.
    Probe {
        comm: CommId,
        peer: WorldRank,
        tag: i32,
        bytes: Bytes,
    },
    /// `sent` goes to each peer that this rank contributes to, and `received` comes from each contributor.
    /// Where [`CollectiveKind::sends_by_peer`] or [`CollectiveKind::receives_by_peer`] holds, that field
    /// is the whole buffer instead and [`Op::Share`]s follow. `root` is `None` if the kind has none, or
    /// this rank is idle in an intercommunicator's collective.
    Collective {
        comm: CommId,
        kind: CollectiveKind,
        root: Option<WorldRank>,
        sent: Bytes,
        received: Bytes,
        request: Option<RequestId>,
    },
    /// What the preceding [`Op::Collective`] exchanges with one peer, which may be the rank itself.
    /// Peers with nothing to exchange are left out, and a neighbour may appear more than once.
    Share {
        peer: WorldRank,
        sent: Bytes,
        received: Bytes,
    },
    Rma {
        window: CommId,
        kind: RmaKind,
        target: WorldRank,
        written: Bytes,
        read: Bytes,
        request: Option<RequestId>,
    },
    /// `peer` is `None` for the `_all` forms, `Complete` and `Wait`. `Post` and `Start` come once for
    /// each member of their group, or once with `None` if it is empty.
    Sync {
        window: CommId,
        kind: RmaSyncKind,
        peer: Option<WorldRank>,
    },
    /// File access, with the sizes asked for.
    Io {
        written: Bytes,
        read: Bytes,
        request: Option<RequestId>,
    },
    /// `count` failed polls at one site, which spent `time` in MPI.
    Polls {
        site: SiteId,
        count: u64,
        time: Nanos,
    },
    /// The time between failed polls that was in [long gaps](crate::polling::LONG_GAP), by what the thread did in them.
    LongGaps {
        idle: Nanos,
        work: Nanos,
    },
    /// `count` operations passed on a channel during a gap. `peer` and `tag` are 0 where it has none.
    Skipped {
        comm: CommId,
        channel: Channel,
        peer: WorldRank,
        tag: i32,
        count: u64,
    },
    /// `count` calls of one thread at one site, which took `time`, were dropped from a gap to keep to the budget.
    Dropped {
        site: SiteId,
        count: u64,
        time: Nanos,
    },
    /// The value of one of the MPI library's performance variables at the end of the call.
    Sample {
        variable: VariableId,
        value: u64,
    },
    /// The program logged `number`, which [`Nesting`](crate::Nesting) interprets, with a `value` of its own.
    /// If `skipped` is not 0, it did so that many times during the gap that has just ended.
    Mark {
        number: i32,
        value: i32,
        skipped: u64,
    },
}

numbered_enum! {
    /// A sequence of operations that match their partners in order.
    pub enum Channel {
        Send = 0,
        Recv = 1,
        PartitionedSend = 2,
        PartitionedRecv = 3,
        Collective = 4,
        /// Exposure epochs of a window to one origin.
        Post = 5,
        /// Access epochs of a window at one target.
        Start = 6,
    }
}

impl Channel {
    pub fn of_receive(is_partitioned: bool) -> Self {
        if is_partitioned { Self::PartitionedRecv } else { Self::Recv }
    }
}

impl Op {
    /// The peer and the tag, if the op is of a kind that may have them.
    pub fn partner(&self) -> Option<(Option<WorldRank>, Option<i32>)> {
        Some(match *self {
            Self::Send { peer, tag, .. }
            | Self::Recv { peer, tag, .. }
            | Self::Received { peer, tag, .. }
            | Self::Probe { peer, tag, .. } => (Some(peer), Some(tag)),
            Self::PostRecv { peer, tag, .. } => (peer, tag),
            Self::Collective { root: peer, .. } | Self::Sync { peer, .. } => (peer, None),
            Self::Rma { target, .. } => (Some(target), None),
            _ => return None,
        })
    }

    /// The channel on which the op takes the next number, with its communicator, peer and tag. Partners have the same
    /// number. A posted receive has none yet, as its wildcards are open until it ends.
    #[inline]
    pub fn channel(&self) -> Option<(CommId, Channel, WorldRank, i32)> {
        Some(match *self {
            Self::Send { comm, peer, tag, mode: SendMode::Partitioned, .. } => {
                (comm, Channel::PartitionedSend, peer, tag)
            }
            Self::Send { comm, peer, tag, .. } => (comm, Channel::Send, peer, tag),
            Self::Recv { comm, peer, tag, .. } => (comm, Channel::Recv, peer, tag),
            Self::Collective { comm, .. } => (comm, Channel::Collective, WorldRank(0), 0),
            Self::Sync { window, kind: RmaSyncKind::Post, peer: Some(peer) } => {
                (window, Channel::Post, peer, 0)
            }
            Self::Sync { window, kind: RmaSyncKind::Start, peer: Some(peer) } => {
                (window, Channel::Start, peer, 0)
            }
            Self::Skipped { comm, channel, peer, tag, .. } => (comm, channel, peer, tag),
            _ => return None,
        })
    }

    /// The operation that this op begins.
    #[inline(always)]
    pub fn begins(&self) -> Option<RequestId> {
        match *self {
            Self::Send { request, .. }
            | Self::Recv { request, .. }
            | Self::Collective { request, .. }
            | Self::Rma { request, .. }
            | Self::Io { request, .. } => request,
            Self::PostRecv { request, .. } => Some(request),
            _ => None,
        }
    }

    /// The operation that this op ends.
    #[inline(always)]
    pub fn ends(&self) -> Option<RequestId> {
        match *self {
            Self::Received { request, .. }
            | Self::Completed { request }
            | Self::Cancelled { request }
            | Self::Freed { request } => Some(request),
            _ => None,
        }
    }

    /// The op that begins the same operation under `id`. A posted receive always has an id, and keeps its own
    /// if there is no other.
    #[inline(always)]
    pub fn with_request(mut self, id: Option<RequestId>) -> Self {
        match &mut self {
            Self::Send { request, .. }
            | Self::Recv { request, .. }
            | Self::Collective { request, .. }
            | Self::Rma { request, .. }
            | Self::Io { request, .. } => *request = id,
            Self::PostRecv { request, .. } => *request = id.unwrap_or(*request),
            _ => {}
        }
        self
    }

    /// The field that holds the id given by [`Self::begins`] or [`Self::ends`].
    #[inline(always)]
    pub(crate) fn request_mut(&mut self) -> Option<&mut RequestId> {
        match self {
            Self::Send { request, .. }
            | Self::Recv { request, .. }
            | Self::Collective { request, .. }
            | Self::Rma { request, .. }
            | Self::Io { request, .. } => request.as_mut(),
            Self::PostRecv { request, .. }
            | Self::Received { request, .. }
            | Self::Completed { request }
            | Self::Cancelled { request }
            | Self::Freed { request } => Some(request),
            _ => None,
        }
    }
}
