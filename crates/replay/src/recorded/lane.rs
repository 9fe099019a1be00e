//! One thread's calls, read from its rank's timeline.

use rankscope_format::{EventKind, Nanos, Op, OpenError, Rank, Run, Timeline};
use rankscope_trace::{Ending, Scout};

use crate::script::{Call, Fate};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Between,
    Loaded,
    Entered,
    Ended,
    /// It has met damage.
    Lost,
}

pub struct Lane<'a> {
    timeline: Timeline<'a>,
    scout: Scout<'a>,
    /// How many events it has read, of any thread.
    read: u64,
    /// It takes the threads in this range. All ranges together hold every number.
    threads: std::ops::RangeInclusive<u32>,
    pub call: Call,
    pub stage: Stage,
    /// The recorded exit of the call that it is in, and of the one before.
    exit: Nanos,
    pub left: Option<Nanos>,
}

impl<'a> Lane<'a> {
    /// One for each of `threads`, which are in order, and at least one.
    pub fn all(run: &'a Run, rank: &'a Rank, threads: &[u32]) -> Vec<Self> {
        let firsts = [0].into_iter().chain(threads.iter().skip(1).copied());
        let lasts = threads.iter().skip(1).map(|next| next - 1).chain([u32::MAX]);
        let lane = |(first, last)| Self {
            timeline: run.timeline(rank).with_marks(),
            scout: Scout::new(run, rank),
            read: 0,
            threads: first..=last,
            call: Call::default(),
            stage: Stage::Between,
            exit: Nanos::ZERO,
            left: None,
        };
        firsts.zip(lasts).map(lane).collect()
    }

    /// When it next enters or leaves a call.
    #[inline]
    pub fn next_moment(&mut self) -> Result<Option<Nanos>, OpenError> {
        while self.stage == Stage::Between {
            self.read_event()?;
        }
        Ok(match self.stage {
            Stage::Loaded => Some(self.call.event.enter),
            Stage::Entered => Some(self.exit),
            _ => None,
        })
    }

    pub fn enter(&mut self) {
        (self.stage, self.exit) = (Stage::Entered, self.call.event.exit);
    }

    /// Returns the recorded exit. The call stays in place until the next moment is asked for.
    pub fn leave(&mut self) -> Nanos {
        (self.stage, self.left) = (Stage::Between, Some(self.exit));
        self.exit
    }

    fn read_event(&mut self) -> Result<(), OpenError> {
        let kind = self.timeline.next_event()?.map(|event| event.kind);
        if let None | Some(EventKind::Lost) = kind {
            self.stage = if kind.is_none() { Stage::Ended } else { Stage::Lost };
            return Ok(());
        }
        self.read += 1;
        let (event, Call { event: own, fates, .. }) = (self.timeline.current(), &mut self.call);
        own.ops.clear();
        fates.clear();
        for op in event.ops.iter().filter(|op| !matches!(op, Op::Sample { .. })) {
            own.ops.push(*op);
            fates.push(match self.scout.foresee(op, &self.timeline, self.read)? {
                Ending::Received { peer, tag } => Fate::Accepts(Some(peer), Some(tag)),
                Ending::Cancelled => Fate::Void,
                Ending::Other => Fate::AsWritten,
            });
        }
        (own.kind, own.site, own.thread, own.nested) = (event.kind, event.site, event.thread, event.nested);
        (own.enter, own.exit) = (event.enter, event.exit);
        if self.threads.contains(&event.thread) {
            self.stage = Stage::Loaded;
        }
        Ok(())
    }
}
