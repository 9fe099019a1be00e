//! The entries and exits of a rank's threads, in the order of time.
//!
//! A timeline lists calls as they returned, so the next entry may belong to a call that is listed much later. The
//! reader stays a window of calls ahead, which finds most. A first pass over the timeline takes out the few calls that
//! outlasted a whole window. Time and memory are thus linear in the threads, and hardly depend on the run's length.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};

use rankscope_format::{Nanos, OpenError, Rank, Run};

use super::calls::CallReader;
use crate::script::ScriptCall;

/// The window's calls for each thread. A thread's long calls do not overlap, so all threads together have at most one
/// for this many calls of the rank.
const WINDOW: usize = 64;
const BEFORE_ALL: Nanos = Nanos(i64::MIN);

/// What a thread does next. Threads are numbered from 0.
#[derive(Clone, Copy)]
pub enum CallBoundary {
    Entry(usize),
    /// With its recorded moment.
    Exit(usize, Nanos),
}

#[derive(Default)]
pub struct ThreadState {
    /// The call that it is about to enter, is in, or has left last.
    pub call: ScriptCall,
    /// The recorded exit of its last call.
    pub left: Option<Nanos>,
}

pub struct ThreadInterleaving<'a> {
    pub threads: Vec<ThreadState>,
    source: CallSource<'a>,
    /// The thread whose call has been loaded and not yet entered.
    entering: Option<usize>,
    exits: BinaryHeap<Reverse<(Nanos, usize)>>,
}

enum CallSource<'a> {
    /// A rank with one thread needs no sorting.
    InOrder(Box<CallReader<'a>>),
    Sorted(Box<CallSorter<'a>>),
}

impl<'a> ThreadInterleaving<'a> {
    pub fn new(run: &'a Run, rank: &'a Rank) -> Result<Self, OpenError> {
        let count = rank.totals.threads.len().max(1);
        let source = match count {
            1 => CallSource::InOrder(Box::new(CallReader::new(run, rank))),
            _ => CallSource::Sorted(Box::new(CallSorter::new(run, rank)?)),
        };
        let threads = (0..count).map(|_| ThreadState::default()).collect();
        Ok(Self { threads, source, entering: None, exits: BinaryHeap::new() })
    }

    /// An entry is given again until [`Self::enter`] has been called. At one moment, exits come first.
    #[inline]
    pub fn next(&mut self) -> Result<Option<CallBoundary>, OpenError> {
        if self.entering.is_none() {
            let next_exit = self.exits.peek().map(|exit| exit.0.0);
            self.entering = match &mut self.source {
                CallSource::InOrder(_) if next_exit.is_some() => None,
                CallSource::InOrder(reader) => reader.read(&mut self.threads[0].call)?.then_some(0),
                CallSource::Sorted(sorter) => sorter.load_before(next_exit, &mut self.threads)?,
            };
        }
        if let Some(thread) = self.entering {
            return Ok(Some(CallBoundary::Entry(thread)));
        }
        Ok(self.exits.pop().map(|Reverse((exit, thread))| {
            self.threads[thread].left = Some(exit);
            CallBoundary::Exit(thread, exit)
        }))
    }

    #[inline]
    pub fn enter(&mut self, thread: usize) {
        self.entering = None;
        self.exits.push(Reverse((self.threads[thread].call.event.exit, thread)));
    }

    pub fn is_any_in_a_call(&self) -> bool {
        !self.exits.is_empty()
    }

    /// Whether reading has met damage.
    pub fn is_lost(&self) -> bool {
        match &self.source {
            CallSource::InOrder(reader) => reader.is_lost,
            CallSource::Sorted(sorter) => sorter.window.reader.is_lost,
        }
    }
}

/// A call's entry, its thread, and its number in the timeline.
type EntryKey = (Nanos, usize, u64);

/// Gives a rank's calls in the order of their entries.
struct CallSorter<'a> {
    window: ReadAhead<'a>,
    waiting: BTreeMap<EntryKey, ScriptCall>,
    /// A call that has been played, whose memory the next one takes.
    spare: ScriptCall,
}

impl<'a> CallSorter<'a> {
    fn new(run: &'a Run, rank: &'a Rank) -> Result<Self, OpenError> {
        let (mut first_pass, mut call, mut waiting) =
            (ReadAhead::new(run, rank), ScriptCall::default(), BTreeMap::new());
        while let Some((key, is_long)) = first_pass.read(&mut call)? {
            if is_long {
                waiting.insert(key, std::mem::take(&mut call));
            }
        }
        Ok(Self { window: ReadAhead::new(run, rank), waiting, spare: call })
    }

    /// Loads the next call into its thread and returns that, unless the call is entered at `limit` or later.
    fn load_before(
        &mut self,
        limit: Option<Nanos>,
        threads: &mut [ThreadState],
    ) -> Result<Option<usize>, OpenError> {
        while self.waiting.first_key_value().is_none_or(|(key, _)| key.0 >= self.window.horizon)
            && limit.is_none_or(|limit| limit > self.window.horizon)
        {
            match self.window.read(&mut self.spare)? {
                Some((key, false)) => drop(self.waiting.insert(key, std::mem::take(&mut self.spare))),
                Some((_, true)) => {}
                None => break,
            }
        }
        let next = self.waiting.first_entry().filter(|next| limit.is_none_or(|limit| next.key().0 < limit));
        Ok(next.map(|next| {
            let ((_, thread, _), call) = next.remove_entry();
            self.spare = std::mem::replace(&mut threads[thread].call, call);
            thread
        }))
    }
}

/// Reads calls, and knows a moment before which only long calls are still to be entered.
struct ReadAhead<'a> {
    reader: CallReader<'a>,
    /// The recorded numbers of the threads, in order, and the latest exit of each.
    threads: Vec<(u32, Nanos)>,
    /// The exits of the calls in the window.
    exits: VecDeque<Nanos>,
    /// The latest exit before the window.
    horizon: Nanos,
}

impl<'a> ReadAhead<'a> {
    fn new(run: &'a Run, rank: &'a Rank) -> Self {
        let threads = rank.totals.threads.keys().map(|&thread| (thread, BEFORE_ALL)).collect();
        Self { reader: CallReader::new(run, rank), threads, exits: VecDeque::new(), horizon: BEFORE_ALL }
    }

    /// Also tells whether the call is long: entered before the horizon.
    fn read(&mut self, call: &mut ScriptCall) -> Result<Option<(EntryKey, bool)>, OpenError> {
        if !self.reader.read(call)? {
            return Ok(None);
        }
        // A thread that the totals do not count, as it called only before `MPI_Init`, goes with the one below it.
        let thread =
            self.threads.partition_point(|(number, _)| *number <= call.event.thread).saturating_sub(1);
        // A callback's calls are listed before the call around them, and are played in that order.
        let latest_exit = &mut self.threads[thread].1;
        let entry = call.event.enter.max(*latest_exit);
        *latest_exit = call.event.exit.max(entry);
        self.exits.push_back(*latest_exit);
        let is_long = entry < self.horizon;
        if self.exits.len() > WINDOW * self.threads.len() {
            self.horizon = self.exits.pop_front().unwrap_or(BEFORE_ALL).max(self.horizon);
        }
        Ok(Some(((entry, thread, self.reader.count), is_long)))
    }
}

#[cfg(test)]
mod tests {
    use rankscope_format::{Communicator, Event, MadeBy, RunWriter, WorldRank};

    use super::*;

    /// Thread t's calls last up to 8^t ns, so the last thread's outlast many windows.
    #[test]
    fn entries_and_exits_come_in_the_order_of_time() {
        let folder = tempfile::tempdir().unwrap();
        let mut writer = RunWriter::create(folder.path(), MadeBy::Simulate, 1).unwrap();
        let (site, mut events) = (writer.site("MPI_Comm_rank", &[]), Vec::new());
        for thread in 0..5 {
            let mut now = 0;
            while now < 20_000 {
                let random = Communicator::derive_key(thread.into(), &[now as u64]);
                let (enter, length) =
                    (now + (random % 3) as i64, 1 + (random >> 8) as i64 % 8_i64.pow(thread));
                now = enter + length;
                events.push(Event { thread, ..Event::call(site, Nanos(enter), Nanos(now), vec![]) });
            }
        }
        events.sort_by_key(|event| event.exit);
        events.iter().for_each(|event| writer.push(WorldRank(0), event).unwrap());
        writer.finish().unwrap();

        let run = Run::open(folder.path()).unwrap();
        let (mut interleaving, mut found) =
            (ThreadInterleaving::new(&run, &run.ranks[0]).unwrap(), Vec::new());
        while let Some(crossing) = interleaving.next().unwrap() {
            found.push(match crossing {
                CallBoundary::Exit(thread, moment) => (moment, false, thread),
                CallBoundary::Entry(thread) => {
                    interleaving.enter(thread);
                    (interleaving.threads[thread].call.event.enter, true, thread)
                }
            });
            let CallSource::Sorted(sorter) = &interleaving.source else {
                panic!("five threads need sorting")
            };
            assert!(sorter.waiting.len() < 2 * 5 * WINDOW);
        }
        let both = |event: &Event| {
            [(event.enter, true), (event.exit, false)].map(|(at, is)| (at, is, event.thread as usize))
        };
        let mut expected: Vec<_> = events.iter().flat_map(both).collect();
        expected.sort();
        assert!(found == expected);
    }
}
