//! The few events that stand for timeline blocks which a long job drops to keep to its budget.

use rustc_hash::FxHashMap;

use crate::codec::{Decoder, Encoder, Translation};
use crate::polling::PollingLoop;
use crate::skipped::SkippedEvents;
use crate::wire::Malformed;
use crate::{Event, EventKind, Nanos, Op, SiteId};

/// What precedes the events in the payload of [`BlockKind::DroppedBlocks`](crate::block::BlockKind::DroppedBlocks).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct DroppedRange {
    /// The number of the first block that was dropped.
    pub first: u32,
    /// In ticks.
    pub from: u64,
    pub to: u64,
}

impl DroppedRange {
    pub const LEN: usize = 20;

    pub fn parse(payload: &[u8]) -> Option<Self> {
        let (first, rest) = payload.split_first_chunk()?;
        let (from, rest) = rest.split_first_chunk()?;
        let [from, to] = [from, rest.first_chunk()?].map(|bytes| u64::from_le_bytes(*bytes));
        Some(Self { first: u32::from_le_bytes(*first), from, to })
    }
}

/// A rank's own ids and ticks, as they are.
struct Untranslated;

impl Translation for Untranslated {
    fn site(&self, site: SiteId) -> Result<SiteId, Malformed> {
        Ok(site)
    }

    fn op(&self, op: Op) -> Result<Op, Malformed> {
        Ok(op)
    }

    fn moment(&self, ticks: u64) -> Nanos {
        Nanos(ticks as i64)
    }
}

/// Consecutive blocks of one rank. Its times are ticks.
#[derive(Default)]
pub struct DroppedBlocks {
    /// The numbers of the first and the last.
    numbers: Option<(u32, u32)>,
    skipped: SkippedEvents,
    /// By thread: the first entry and the last exit.
    threads: Vec<Option<(Nanos, Nanos)>>,
    /// By thread and site.
    calls: FxHashMap<(u32, u32), (u64, Nanos)>,
    decoder: Decoder,
}

impl DroppedBlocks {
    pub fn add(&mut self, number: u32, block: &[u8]) {
        self.numbers = Some((self.numbers.map_or(number, |(first, _)| first), number));
        self.decoder.next_block();
        let mut event = Event::default();
        while let Ok(true) = self.decoder.read(block, &Untranslated, &mut event) {
            self.skipped.add(&event);
            if !event.nested {
                self.count(&event);
            }
        }
    }

    #[inline]
    fn count(&mut self, event: &Event) {
        let mut add = |site: SiteId, count, time| {
            let sum = self.calls.entry((event.thread, site.0)).or_default();
            *sum = (sum.0 + count, sum.1 + time);
        };
        match event.kind {
            EventKind::Call => add(event.site, 1, event.exit - event.enter),
            EventKind::Polls => {
                let mut idle = PollingLoop::of(event).idle();
                for op in &event.ops {
                    if let Op::Polls { site, count, time } = *op {
                        add(site, count, time + std::mem::take(&mut idle));
                    }
                }
            }
            _ => add(event.site, 0, Nanos::ZERO),
        }
        self.threads.resize(self.threads.len().max(event.thread as usize + 1), None);
        self.threads[event.thread as usize].get_or_insert((event.enter, event.exit)).1 = event.exit;
    }

    /// The latest exit so far.
    pub(crate) fn end(&self) -> u64 {
        self.threads.iter().flatten().map(|&(_, exit)| exit.0 as u64).max().unwrap_or(0)
    }

    /// The number and payload of the block that stands for them: a gap for each thread. `None` if there are none.
    pub fn block(&self) -> Option<(u32, Vec<u8>)> {
        let (first, last) = self.numbers?;
        let mut threads: Vec<_> =
            (0..).zip(&self.threads).filter_map(|(id, times)| Some((id, (*times)?))).collect();
        threads.sort_by_key(|&(_, (_, exit))| exit);
        let from = threads.iter().map(|(_, (enter, _))| *enter).min().unwrap_or_default();
        let to = threads.last().map_or(from, |(_, (_, exit))| *exit);
        let site = self.skipped.site().unwrap_or_default();
        let (mut matching, marks) = self.skipped.clone().finish(to);
        let mut calls: Vec<_> = self.calls.iter().collect();
        calls.sort_unstable();
        let gaps = threads.into_iter().map(|(thread, (enter, exit))| {
            let own = calls.iter().filter(|(key, _)| key.0 == thread);
            let own = own.map(|&(key, &(count, time))| Op::Dropped { site: SiteId(key.1), count, time });
            let ops = own.chain(std::mem::take(&mut matching)).collect();
            Event { kind: EventKind::Gap, thread, ..Event::call(site, enter, exit, ops) }
        });

        let (mut encoder, mut bytes) = (Encoder::new(1), Vec::new());
        for event in gaps.chain(marks) {
            bytes.resize(encoder.len() + (event.ops.len() + 3) * Encoder::ROOM, 0);
            encoder.begin(&mut bytes, site, event.thread, false);
            if event.kind == EventKind::Gap {
                encoder.mark_gap(&mut bytes);
            }
            event.ops.iter().for_each(|op| encoder.op(&mut bytes, op));
            encoder.end(&mut bytes, event.enter.0 as u64, event.exit.0 as u64);
        }
        let [from, to] = [from, to].map(|moment| moment.0.to_le_bytes());
        Some((last, [&first.to_le_bytes()[..], &from, &to, &bytes[..encoder.len()]].concat()))
    }
}
