//! Which locations are the threads of which rank, and a rank's records in the order of time.

use std::io;

use rankscope_format::{Nanos, WorldRank};
use rankscope_otf2::constants::LOCATION_TYPE_CPU_THREAD;
use rankscope_otf2::{Otf2Record, Otf2Trace};
use rustc_hash::FxHashMap;

use crate::invalid;

pub struct TraceRanks<'a> {
    trace: &'a Otf2Trace,
    /// For each rank: its location group, and its locations with the one that stands for the rank first.
    ranks: Vec<(u32, Vec<u64>)>,
}

impl<'a> TraceRanks<'a> {
    pub fn of(trace: &'a Otf2Trace) -> io::Result<Self> {
        let all = &trace.definitions;
        if all.ranks.is_empty() || all.ranks.len() > WorldRank::LIMIT as usize {
            return Err(invalid("it must have from 1 to 16,777,216 MPI ranks; was MPI traced?"));
        }
        if all.ticks_a_second == 0 {
            return Err(invalid("it does not give its clock's resolution"));
        }
        let processes: FxHashMap<_, _> = all.locations.iter().map(|it| (it.id, it.process)).collect();
        let mut threads = FxHashMap::<_, Vec<_>>::default();
        for location in all.locations.iter().filter(|it| it.kind == LOCATION_TYPE_CPU_THREAD) {
            threads.entry(location.process).or_default().push(location.id);
        }
        let ranks = all.ranks.iter().enumerate().map(|(rank, first)| {
            let process =
                processes.get(first).ok_or_else(|| invalid(format!("rank {rank} has no location")))?;
            let mut own = threads.remove(process).unwrap_or_default();
            own.sort_by_key(|id| (id != first, *id));
            own.dedup();
            Ok((*process, own))
        });
        Ok(Self { trace, ranks: ranks.collect::<io::Result<_>>()? })
    }

    pub fn count(&self) -> u32 {
        self.ranks.len() as u32
    }

    pub fn all(&self) -> impl Iterator<Item = WorldRank> {
        (0..self.count()).map(WorldRank)
    }

    pub fn host(&self, rank: WorldRank) -> &'a str {
        let all = &self.trace.definitions;
        let name = all.processes.get(&self.ranks[rank.index()].0).and_then(|node| all.nodes.get(node));
        name.map_or("unknown", |&name| all.text(name))
    }

    /// Gives `take` each record with its thread and time.
    pub fn read<E: From<io::Error>>(
        &self,
        rank: WorldRank,
        mut take: impl FnMut(u32, Nanos, Otf2Record) -> Result<(), E>,
    ) -> Result<(), E> {
        /// Some 36 years, which keeps nonsense from overflowing any sum.
        const LATEST: u128 = 1 << 60;
        let all = &self.trace.definitions;
        let mut threads = Vec::new();
        for (thread, &location) in (0..).zip(&self.ranks[rank.index()].1) {
            let mut reader = self.trace.events(location)?;
            threads.extend(reader.next_event()?.map(|first| (thread, first, reader)));
        }
        while let Some(earliest) = (0..threads.len()).min_by_key(|&at| threads[at].1.time) {
            let (thread, event, reader) = &mut threads[earliest];
            let nanos = u128::from(event.time.saturating_sub(all.start)) * 1_000_000_000
                / u128::from(all.ticks_a_second);
            take(*thread, Nanos(nanos.min(LATEST) as i64), event.record)?;
            match reader.next_event()? {
                Some(next) => *event = next,
                None => drop(threads.remove(earliest)),
            }
        }
        Ok(())
    }
}
