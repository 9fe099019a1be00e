//! Every op in one fixed shape, which is what gets hashed, compared and stored.

use crate::wire::{Cursor, Malformed, unzigzag, write_varint, zigzag};
use crate::{
    Bytes, Channel, CollectiveKind, CommId, Nanos, Op, RequestId, RmaKind, RmaSyncKind, SendMode, SiteId,
    VariableId, WorldRank,
};

/// The stored number of each kind of entry.
pub(super) mod code {
    /// The only entry of a call without ops.
    pub const NOTHING: u8 = 0;
    /// This and the next two describe the event, not an op. The thread stays until the next such entry.
    pub const THREAD: u8 = 1;
    pub const NESTED: u8 = 2;
    pub const GAP: u8 = 3;
    pub const SEND: u8 = 4;
    pub const RECV: u8 = 5;
    pub const POST_RECV: u8 = 6;
    pub const RECEIVED: u8 = 7;
    pub const COMPLETED: u8 = 8;
    pub const CANCELLED: u8 = 9;
    pub const FREED: u8 = 10;
    pub const WITHDRAWN: u8 = 11;
    pub const PROBE: u8 = 12;
    pub const COLLECTIVE: u8 = 13;
    pub const SHARE: u8 = 14;
    pub const RMA: u8 = 15;
    pub const SYNC: u8 = 16;
    pub const IO: u8 = 17;
    pub const POLLS: u8 = 18;
    pub const SKIPPED: u8 = 19;
    pub const SAMPLE: u8 = 20;
    pub const MARK: u8 = 21;
    pub const LONG_GAPS: u8 = 22;
    pub const DROPPED: u8 = 23;
}

/// In place of a peer or a tag that is absent or a wildcard.
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
pub(super) struct TimelineEntry {
    pub site: u32,
    pub code: u8,
    /// The send mode, or the kind of collective, one-sided operation, synchronisation or channel.
    pub variant: u8,
    pub has_request: bool,
    /// A communicator, or the site, variable, mark or thread that the entry is about.
    pub subject: u32,
    pub peer: u32,
    pub tag: u32,
    /// How far its request is behind the latest one.
    pub request: u32,
    pub first: u64,
    pub second: u64,
}

impl TimelineEntry {
    /// The most bytes that [`Self::write`] takes.
    pub const MAX_LEN: usize = 2 + 6 * 5 + 2 * 10;

    #[inline(always)]
    pub fn of(site: SiteId, op: &Op, latest: RequestId) -> Self {
        let maybe = |peer: Option<WorldRank>| peer.map_or(NONE, |peer| peer.0);
        let (code, variant, subject, peer, tag, first, second) = match *op {
            Op::Send { comm, peer, tag, bytes, mode, .. } => {
                (code::SEND, mode as u8, comm.0, peer.0, tag, bytes.0, 0)
            }
            Op::Recv { comm, peer, tag, bytes, .. } => (code::RECV, 0, comm.0, peer.0, tag, bytes.0, 0),
            Op::PostRecv { comm, peer, tag, partitioned, .. } => {
                (code::POST_RECV, partitioned.into(), comm.0, maybe(peer), tag.unwrap_or(NONE as i32), 0, 0)
            }
            Op::Received { peer, tag, bytes, .. } => (code::RECEIVED, 0, 0, peer.0, tag, bytes.0, 0),
            Op::Completed { .. } => (code::COMPLETED, 0, 0, 0, 0, 0, 0),
            Op::Cancelled { .. } => (code::CANCELLED, 0, 0, 0, 0, 0, 0),
            Op::Freed { .. } => (code::FREED, 0, 0, 0, 0, 0, 0),
            Op::Withdrawn { site, peer, bytes } => (code::WITHDRAWN, 0, site.0, peer.0, 0, bytes.0, 0),
            Op::Probe { comm, peer, tag, bytes } => (code::PROBE, 0, comm.0, peer.0, tag, bytes.0, 0),
            Op::Collective { comm, kind, root, sent, received, .. } => {
                (code::COLLECTIVE, kind as u8, comm.0, maybe(root), 0, sent.0, received.0)
            }
            Op::Share { peer, sent, received } => (code::SHARE, 0, 0, peer.0, 0, sent.0, received.0),
            Op::Rma { window, kind, target, written, read, .. } => {
                (code::RMA, kind as u8, window.0, target.0, 0, written.0, read.0)
            }
            Op::Sync { window, kind, peer } => (code::SYNC, kind as u8, window.0, maybe(peer), 0, 0, 0),
            Op::Io { written, read, .. } => (code::IO, 0, 0, 0, 0, written.0, read.0),
            Op::Polls { site, count, time } => (code::POLLS, 0, site.0, 0, 0, count, time.0 as u64),
            Op::Dropped { site, count, time } => (code::DROPPED, 0, site.0, 0, 0, count, time.0 as u64),
            Op::LongGaps { idle, work } => (code::LONG_GAPS, 0, 0, 0, 0, idle.0 as u64, work.0 as u64),
            Op::Skipped { comm, channel, peer, tag, count } => {
                (code::SKIPPED, channel as u8, comm.0, peer.0, tag, count, 0)
            }
            Op::Sample { variable, value } => (code::SAMPLE, 0, variable.0, 0, 0, value, 0),
            Op::Mark { number, value, skipped } => (code::MARK, 0, number as u32, 0, value, skipped, 0),
        };
        let id = op.begins().or(op.ends());
        let request = id.map_or(0, |id| latest.0.wrapping_sub(id.0));
        let (site, has_request, tag) = (site.0, id.is_some(), tag as u32);
        Self { site, code, variant, has_request, subject, peer, tag, request, first, second }
    }

    /// The op, with its request still counted back from the latest. `None` if its kind is unknown.
    pub fn op(&self) -> Option<Op> {
        let (comm, peer, tag) = (CommId(self.subject), WorldRank(self.peer), self.tag as i32);
        let (window, site) = (comm, SiteId(self.subject));
        let maybe_peer = (self.peer != NONE).then_some(peer);
        let (bytes, more) = (Bytes(self.first), Bytes(self.second));
        let request = self.has_request.then_some(RequestId(self.request));
        Some(match self.code {
            code::SEND => {
                Op::Send { comm, peer, tag, bytes, mode: SendMode::from_number(self.variant)?, request }
            }
            code::RECV => Op::Recv { comm, peer, tag, bytes, request },
            code::POST_RECV => {
                let tag = (self.tag != NONE).then_some(tag);
                Op::PostRecv {
                    comm,
                    peer: maybe_peer,
                    tag,
                    partitioned: self.variant != 0,
                    request: request?,
                }
            }
            code::RECEIVED => Op::Received { request: request?, peer, tag, bytes },
            code::COMPLETED => Op::Completed { request: request? },
            code::CANCELLED => Op::Cancelled { request: request? },
            code::FREED => Op::Freed { request: request? },
            code::WITHDRAWN => Op::Withdrawn { site, peer, bytes },
            code::PROBE => Op::Probe { comm, peer, tag, bytes },
            code::COLLECTIVE => {
                let kind = CollectiveKind::from_number(self.variant)?;
                Op::Collective { comm, kind, root: maybe_peer, sent: bytes, received: more, request }
            }
            code::SHARE => Op::Share { peer, sent: bytes, received: more },
            code::RMA => {
                let kind = RmaKind::from_number(self.variant)?;
                Op::Rma { window, kind, target: peer, written: bytes, read: more, request }
            }
            code::SYNC => {
                Op::Sync { window, kind: RmaSyncKind::from_number(self.variant)?, peer: maybe_peer }
            }
            code::IO => Op::Io { written: bytes, read: more, request },
            code::POLLS => Op::Polls { site, count: self.first, time: Nanos(self.second as i64) },
            code::DROPPED => Op::Dropped { site, count: self.first, time: Nanos(self.second as i64) },
            code::LONG_GAPS => {
                Op::LongGaps { idle: Nanos(self.first as i64), work: Nanos(self.second as i64) }
            }
            code::SKIPPED => Op::Skipped {
                comm,
                channel: Channel::from_number(self.variant)?,
                peer,
                tag,
                count: self.first,
            },
            code::SAMPLE => Op::Sample { variable: VariableId(self.subject), value: self.first },
            code::MARK => Op::Mark { number: self.subject as i32, value: tag, skipped: self.first },
            _ => return None,
        })
    }

    /// Two entries are equal exactly if these are.
    #[inline(always)]
    pub fn words(&self) -> [u64; 5] {
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let kind = u32::from_le_bytes([self.code, self.variant, self.has_request.into(), 0]);
        [
            pair(self.site, kind),
            pair(self.subject, self.peer),
            pair(self.tag, self.request),
            self.first,
            self.second,
        ]
    }

    /// The code, a byte that says which fields are not zero, the site, and those fields.
    pub fn write(&self, out: &mut [u8], start: usize) -> usize {
        let signed = |value: u32| zigzag((value as i32).into());
        let fields = [
            self.variant.into(),
            self.subject.into(),
            signed(self.peer),
            signed(self.tag),
            signed(self.request),
            self.first,
            self.second,
        ];
        let mut present = u8::from(self.has_request) << 7;
        let mut at = write_varint(out, start + 2, self.site.into());
        for (bit, value) in fields.into_iter().enumerate().filter(|&(_, value)| value != 0) {
            present |= 1 << bit;
            at = write_varint(out, at, value);
        }
        (out[start], out[start + 1]) = (self.code, present);
        at
    }

    pub fn read(input: &mut Cursor) -> Result<Self, Malformed> {
        let (code, present, site) = (input.byte()?, input.byte()?, input.varint()? as u32);
        let mut field = |bit: u8| if present & (1 << bit) == 0 { Ok(0) } else { input.varint() };
        Ok(Self {
            site,
            code,
            has_request: present & 0x80 != 0,
            variant: field(0)? as u8,
            subject: field(1)? as u32,
            peer: unzigzag(field(2)?) as u32,
            tag: unzigzag(field(3)?) as u32,
            request: unzigzag(field(4)?) as u32,
            first: field(5)?,
            second: field(6)?,
        })
    }
}
