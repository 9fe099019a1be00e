//! A rank's calls in the order of its timeline, with what will become of their operations.

use rankscope_format::{EventKind, Op, OpenError, Rank, Run, Timeline};
use rankscope_wait_states::{ForeseenEnding, Lookahead};

use crate::script::{OpFate, ScriptCall};

pub struct CallReader<'a> {
    timeline: Timeline<'a>,
    lookahead: Lookahead<'a>,
    /// How many calls it has read.
    pub count: u64,
    has_ended: bool,
    /// It ended at damage.
    pub is_lost: bool,
}

impl<'a> CallReader<'a> {
    pub fn new(run: &'a Run, rank: &'a Rank) -> Self {
        let timeline = run.timeline(rank).with_marks().until_dropped();
        Self { timeline, lookahead: Lookahead::new(run, rank), count: 0, has_ended: false, is_lost: false }
    }

    /// Overwrites `call` with the next one, and returns whether there was one.
    #[inline]
    pub fn read(&mut self, ScriptCall { event: own, fates, .. }: &mut ScriptCall) -> Result<bool, OpenError> {
        let kind = if self.has_ended { None } else { self.timeline.next_event()?.map(|event| event.kind) };
        if let None | Some(EventKind::Lost) = kind {
            self.has_ended = true;
            self.is_lost |= kind.is_some();
            return Ok(false);
        }
        self.count += 1;
        let event = self.timeline.current();
        own.ops.clear();
        fates.clear();
        for op in event.ops.iter().filter(|op| !matches!(op, Op::Sample { .. })) {
            own.ops.push(*op);
            fates.push(match self.lookahead.foresee(op, &self.timeline, self.count)? {
                ForeseenEnding::Received { peer, tag } => OpFate::Accepts(Some(peer), Some(tag)),
                ForeseenEnding::Cancelled => OpFate::Void,
                ForeseenEnding::Other => OpFate::AsWritten,
            });
        }
        (own.kind, own.site, own.thread, own.nested) = (event.kind, event.site, event.thread, event.nested);
        (own.enter, own.exit) = (event.enter, event.exit);
        Ok(true)
    }
}
