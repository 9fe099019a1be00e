//! An awaited operation in the four words that a thread's slot has for it.

use rankscope_format::{Awaited, AwaitedKind, CollectiveKind, GroupId, RequestId, WorldRank};

/// Packing costs more than storing, so the recorder keeps these ready.
#[derive(Clone, Copy, Default)]
pub struct AwaitedWords(pub(crate) [u64; 4]);

const HAS_PEER: u8 = 1;
const HAS_TAG: u8 = 2;
const HAS_REQUEST: u8 = 4;

#[inline(always)]
fn pair(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

#[inline(always)]
fn kinds(kind: u8, present: u8, collective: u8) -> u32 {
    u32::from_le_bytes([kind, present, collective, 0])
}

impl From<Awaited> for AwaitedWords {
    #[inline(always)]
    fn from(Awaited { kind, comm_key, peers, peer, tag, collective, request }: Awaited) -> Self {
        let present = peer.map_or(0, |_| HAS_PEER) | tag.map_or(0, |_| HAS_TAG);
        let (collective, instance) =
            collective.map_or((u8::MAX, 0), |(kind, instance)| (kind as u8, instance));
        let words = [
            comm_key,
            pair(peers.0, peer.unwrap_or_default().0),
            pair(tag.unwrap_or_default() as u32, 0),
            pair(kinds(kind as u8, present, collective), 0),
        ];
        Self(words).begun(request, instance)
    }
}

impl AwaitedWords {
    /// Adds what differs each time that the operation begins. It must have had no request, and instance 0.
    #[inline(always)]
    pub fn begun(self, request: Option<RequestId>, instance: u32) -> Self {
        let [comm_key, place, label, last] = self.0;
        let present = kinds(0, request.map_or(0, |_| HAS_REQUEST), 0);
        Self([
            comm_key,
            place,
            label | pair(0, request.unwrap_or_default().0),
            last | pair(present, instance),
        ])
    }

    pub(crate) fn awaited(self) -> Option<Awaited> {
        let ([comm_key, place, label, last], high) = (self.0, |word: u64| (word >> 32) as u32);
        let [kind, present, collective, ..] = last.to_le_bytes();
        Some(Awaited {
            kind: AwaitedKind::from_number(kind)?,
            comm_key,
            peers: GroupId(place as u32),
            peer: (present & HAS_PEER != 0).then_some(WorldRank(high(place))),
            tag: (present & HAS_TAG != 0).then_some(label as i32),
            collective: CollectiveKind::from_number(collective).map(|kind| (kind, high(last))),
            request: (present & HAS_REQUEST != 0).then_some(RequestId(high(label))),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_that_is_begun_later_reads_as_the_whole_operation() {
        let (kind, collective) = (AwaitedKind::Collective, CollectiveKind::WinFence);
        let (comm_key, peers) = (u64::MAX, GroupId(u32::MAX));
        for (peer, tag) in [(None, Some(i32::MAX)), (Some(WorldRank(7)), None)] {
            for request in [None, Some(RequestId(0)), Some(RequestId(u32::MAX))] {
                let planned = Awaited {
                    kind,
                    comm_key,
                    peers,
                    peer,
                    tag,
                    collective: Some((collective, 0)),
                    request: None,
                };
                let whole = Awaited { collective: Some((collective, 9)), request, ..planned };
                assert_eq!(AwaitedWords::from(planned).begun(request, 9).awaited(), Some(whole));
                assert_eq!(AwaitedWords::from(whole).awaited(), Some(whole));
            }
        }
    }
}
