//! The ops that end a non-blocking operation.

use rankscope_format::{Bytes, Channel, CommId, Op, RequestId, SiteId, WorldRank};

/// How an operation has ended.
#[derive(Clone, Copy)]
pub enum OperationEnd {
    Completed,
    Received { peer: WorldRank, tag: i32, bytes: Bytes },
    Cancelled,
    Freed,
}

/// What the run has seen of an operation's beginning.
pub struct EndingOperation {
    /// `None` if the timeline did not show it.
    pub id: Option<RequestId>,
    /// Of a send that the totals have counted: its site, its peer and its size.
    pub counted_send: Option<(SiteId, WorldRank, Bytes)>,
    /// Of a receive that ends in a pause: its communicator and channel.
    pub paused_receive: Option<(CommId, Channel)>,
}

impl EndingOperation {
    pub fn ops(self, end: OperationEnd) -> impl Iterator<Item = Op> {
        let ending = match (self.id, end) {
            (Some(request), OperationEnd::Completed) => Some(Op::Completed { request }),
            (Some(request), OperationEnd::Received { peer, tag, bytes }) => {
                Some(Op::Received { request, peer, tag, bytes })
            }
            (Some(request), OperationEnd::Cancelled) => Some(Op::Cancelled { request }),
            (Some(request), OperationEnd::Freed) => Some(Op::Freed { request }),
            // A receive that also began in the pause is only counted, so that later ones still find their sends.
            (None, OperationEnd::Received { peer, tag, .. }) => {
                self.paused_receive.map(|(comm, channel)| Op::Skipped { comm, channel, peer, tag, count: 1 })
            }
            (None, _) => None,
        };
        let withdrawn = self.counted_send.filter(|_| matches!(end, OperationEnd::Cancelled));
        ending.into_iter().chain(withdrawn.map(|(site, peer, bytes)| Op::Withdrawn { site, peer, bytes }))
    }
}
