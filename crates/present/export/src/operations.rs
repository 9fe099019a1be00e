//! What the ops of a call add up to.

use rankscope_format::{Bytes, CollectiveKind, CommId, Flow, Group, Op, Run, WorldRank};

/// A call in a few numbers.
#[derive(Default)]
pub struct CallSummary {
    /// The destination, source, target or root of its first operation that has one.
    pub peer: Option<WorldRank>,
    pub tag: Option<i32>,
    /// What it sent or wrote, as the totals count it.
    pub bytes: Bytes,
    pub failed_polls: u64,
}

impl CallSummary {
    pub fn of(run: &Run, me: WorldRank, ops: &[Op]) -> Self {
        let mut summary = Self::default();
        for op in ops {
            summary.bytes += run.bytes_of(me, op);
            if let Op::Polls { count, .. } = *op {
                summary.failed_polls = summary.failed_polls.saturating_add(count);
            }
            let (peer, tag) = op.partner().unwrap_or_default();
            if (summary.peer, summary.tag) == (None, None) {
                (summary.peer, summary.tag) = (peer.filter(|&peer| peer != WorldRank::OUTSIDE), tag);
            }
        }
        summary
    }
}

pub fn peers(run: &Run, comm: CommId, me: WorldRank) -> &Group {
    &run.groups[run.peers(comm, me).index()]
}

/// The bytes that a rank gives to all members in a collective, and gets from them. `ops` begins with the
/// collective. With `itself`, the rank's contribution to its own result counts.
pub fn collective_volume(run: &Run, me: WorldRank, ops: &[Op], itself: bool) -> (u64, u64) {
    let [Op::Collective { comm, kind, root, sent, received, .. }, rest @ ..] = ops else { return (0, 0) };
    let group = peers(run, *comm, me);
    let position = group.position(me).map(|rank| u64::from(rank.0));
    let own = u64::from(itself && position.is_some() && *kind != CollectiveKind::Exscan);
    let others = u64::from(group.len()) - u64::from(position.is_some());
    let root_alone = if *root == Some(me) { own } else { 1 };
    let (targets, origins) = match kind.flow() {
        Flow::FromRoot => (others + own, root_alone),
        Flow::ToRoot => (root_alone, others + own),
        Flow::Prefix => (others - position.unwrap_or(0) + own, position.unwrap_or(0) + own),
        _ => (others + own, others + own),
    };
    let mut by_peer = (Bytes::ZERO, Bytes::ZERO);
    for op in rest {
        let Op::Share { peer, sent, received } = *op else { break };
        if itself || peer != me {
            by_peer = (by_peer.0 + sent, by_peer.1 + received);
        }
    }
    (
        if kind.sends_by_peer() { by_peer.0.0 } else { sent.0.saturating_mul(targets) },
        if kind.receives_by_peer() { by_peer.1.0 } else { received.0.saturating_mul(origins) },
    )
}
