//! Whether the other half of an awaited operation has begun.

use std::collections::{BTreeMap, BTreeSet};

use rankscope_format::{Awaited, AwaitedKind, OpenCall, Rank, RequestId, Run, WorldRank};
use rankscope_wait_states::{OperationKind, WaitAnalysis};

/// What is known of an awaited operation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PartnerStatus {
    /// Its partner has begun.
    Met,
    /// An open call looks like its partner.
    LooksMet,
    /// Like a small send, it may have completed already.
    Unsure,
    Unmet,
}

/// An operation in the timeline, or else the send (`true`) or other operation of a thread's open call.
type PendingKey = (WorldRank, Result<RequestId, (u32, bool)>);
/// The communicator, source, destination and tag.
type EnvelopePattern = (u64, Option<WorldRank>, WorldRank, Option<i32>);

/// Who has begun the other half of an operation.
#[derive(Default)]
pub(super) struct PostedPartners {
    posted: BTreeMap<PendingKey, bool>,
    /// Under each pattern that a receive could name them by.
    sends: BTreeSet<EnvelopePattern>,
    receives: BTreeSet<EnvelopePattern>,
}

impl PostedPartners {
    pub fn of(run: &Run, trace: Option<&WaitAnalysis>) -> Self {
        let mut partners = Self::default();
        for pending in trace.into_iter().flat_map(|trace| &trace.matching.pending) {
            let (call, is_send) = (pending.operation.call, pending.operation.kind == OperationKind::Send);
            let key = (call.rank, pending.request.ok_or((call.thread, is_send)));
            partners.posted.extend(pending.partner_posted.map(|posted| (key, posted)));
        }
        for rank in &run.ranks {
            for awaited in rank.open_calls.iter().flat_map(|call| &call.awaited) {
                match awaited.kind {
                    AwaitedKind::Send => partners.sends.extend(send_patterns(rank.rank, awaited)),
                    AwaitedKind::Recv => _ = partners.receives.insert(receive_pattern(rank.rank, awaited)),
                    AwaitedKind::Collective | AwaitedKind::Window => {}
                }
            }
        }
        partners
    }

    /// Whether an operation's partners have begun, if the timelines tell.
    pub fn has_begun(&self, rank: &Rank, call: &OpenCall, awaited: &Awaited) -> Option<bool> {
        let is_send = awaited.kind == AwaitedKind::Send;
        self.posted.get(&(rank.rank, awaited.request.ok_or((call.thread, is_send)))).copied()
    }

    pub fn status(&self, rank: &Rank, call: &OpenCall, awaited: &Awaited) -> PartnerStatus {
        let posted = self.has_begun(rank, call, awaited);
        let looks_met = || match awaited.kind {
            AwaitedKind::Send => send_patterns(rank.rank, awaited).any(|each| self.receives.contains(&each)),
            _ => self.sends.contains(&receive_pattern(rank.rank, awaited)),
        };
        match (awaited.kind, posted) {
            // Its data may still have to pass through a member that is not there.
            (AwaitedKind::Collective, Some(true)) if awaited.request.is_none() => PartnerStatus::Unsure,
            (AwaitedKind::Window, _) | (AwaitedKind::Collective, None) => PartnerStatus::Unsure,
            (_, Some(true)) => PartnerStatus::Met,
            (AwaitedKind::Send, Some(false)) if call.awaited.len() > 1 => PartnerStatus::Unsure,
            (_, Some(false)) => PartnerStatus::Unmet,
            (_, None) if looks_met() => PartnerStatus::LooksMet,
            (_, None) => PartnerStatus::Unsure,
        }
    }
}

fn send_patterns(source: WorldRank, send: &Awaited) -> impl Iterator<Item = EnvelopePattern> {
    let (comm, destination) = (send.comm_key, send.peer.unwrap_or(WorldRank::OUTSIDE));
    let wildcards = [(Some(source), send.tag), (Some(source), None), (None, send.tag), (None, None)];
    wildcards.into_iter().map(move |(source, tag)| (comm, source, destination, tag))
}

fn receive_pattern(destination: WorldRank, receive: &Awaited) -> EnvelopePattern {
    (receive.comm_key, receive.peer, destination, receive.tag)
}
