//! Analysing only stretches of a long run. The calls between them are read, since their channels must be kept in step,
//! and then pass as a gap in the recording does.

use rankscope_format::{Channel, Communicator, Event, EventKind, Gap, Nanos, Op, OpenError, SiteId};

use super::lookahead::ForeseenEnding;
use super::{LANES, RankReader, ReadContext};
use crate::predicting_map::PredictingMap;

const STRETCHES: i64 = 64;

/// One stretch in each period of the run, at a place that keeps step with nothing in the program.
#[derive(Clone, Copy)]
pub struct Stretches {
    pub share: f64,
    period: i64,
    length: i64,
}

impl Stretches {
    pub fn new(duration: Nanos, share: f64) -> Self {
        let period = (duration.0 / STRETCHES).max(1);
        Self { share, period, length: ((period as f64 * share) as i64).clamp(1, period) }
    }

    /// Whether a moment is in a stretch, and until when that holds.
    fn at(self, Nanos(moment): Nanos) -> (bool, Nanos) {
        let number = moment.div_euclid(self.period);
        let offset = Communicator::derive_key(number as u64, &[0]) % (self.period - self.length + 1) as u64;
        let start = number * self.period + offset as i64;
        match moment - start {
            ..0 => (false, Nanos(start)),
            within if within < self.length => (true, Nanos(start + self.length)),
            _ => (false, Nanos((number + 1) * self.period)),
        }
    }
}

pub struct CallSkipper {
    stretches: Stretches,
    /// The latest answer of [`Stretches::at`].
    known: (bool, Nanos),
    gap: Option<Gap>,
    file_calls: u64,
    /// By thread: the exit of its last call.
    exits: Vec<Option<Nanos>>,
    /// The computing before the skipped calls, and the time in them.
    pub skipped: PredictingMap<SiteId, [Nanos; 2]>,
}

impl CallSkipper {
    pub fn new(stretches: Stretches) -> Self {
        let (gap, file_calls, exits, skipped) = Default::default();
        Self { stretches, known: (true, Nanos(i64::MIN)), gap, file_calls, exits, skipped }
    }
}

impl RankReader<'_> {
    /// Skips the current event if it is not to be analysed, and returns whether it has.
    pub(super) fn skip(&mut self, context: &mut ReadContext) -> Result<bool, OpenError> {
        let (pass, event) = (context.pass, self.timeline.current());
        let Some(skipper) = self.skipper.as_mut().filter(|_| event.kind != EventKind::Mark) else {
            return Ok(false);
        };
        let [mut enter, exit] = [event.enter, event.exit].map(|moment| pass.align(self.rank.clock, moment));
        if enter >= skipper.known.1 {
            skipper.known = skipper.stretches.at(enter);
        }
        let thread = event.thread.min(LANES - 1) as usize;
        if skipper.exits.len() <= thread {
            skipper.exits.resize(thread + 1, None);
        }
        // A long wait and the long computing that causes it would rarely fall into one stretch, so they always count.
        let previous =
            skipper.exits[thread].filter(|&previous| (exit - previous).0 < skipper.stretches.length / 16);
        let is_plain =
            matches!(event.kind, EventKind::Call | EventKind::Polls) && !pass.site(event.site).finalizes;
        let Some(previous) = previous.filter(|_| is_plain && !skipper.known.0 && self.closed.is_none())
        else {
            self.end_skipping(context);
            self.skipper.iter_mut().for_each(|skipper| skipper.exits[thread] = Some(exit));
            return Ok(false);
        };
        if event.kind == EventKind::Polls {
            enter += self.tracker.count_polls(event).work();
        }
        if !event.nested && !pass.site(event.site).is_local {
            let [before, inside] = skipper.skipped.get_or_insert_with(event.site, Default::default);
            (*before, *inside, skipper.exits[thread]) =
                (*before + enter - previous, *inside + exit - enter, Some(exit));
        }
        skipper.file_calls += u64::from(pass.site(event.site).joins_file);
        let gap = skipper.gap.get_or_insert_with(|| Gap::new(pass.skipped_site(), 0, 0, true));
        for op in &event.ops {
            let ending = self.lookahead.foresee(op, &self.timeline, self.events)?;
            let skipped = |comm, partitioned, peer, tag| Op::Skipped {
                comm,
                channel: Channel::of_receive(partitioned),
                peer,
                tag,
                count: 1,
            };
            match (*op, ending) {
                (_, ForeseenEnding::Cancelled) | (Op::Withdrawn { .. }, _) => {}
                (Op::PostRecv { comm, partitioned, .. }, ForeseenEnding::Received { peer, tag })
                | (Op::PostRecv { comm, partitioned, peer: Some(peer), tag: Some(tag), .. }, _) => {
                    gap.pass(skipped(comm, partitioned, peer, tag));
                }
                _ if op.ends().is_none() => gap.pass(*op),
                _ => self
                    .tracker
                    .requests
                    .end(op)
                    .into_iter()
                    .for_each(|op| self.tracker.end(op, None, context)),
            }
        }
        Ok(true)
    }

    /// Passes on the calls that have been skipped since the last stretch.
    pub(super) fn end_skipping(&mut self, context: &mut ReadContext) {
        let Some((gap, skipper)) =
            self.skipper.as_mut().and_then(|skipper| Some((skipper.gap.take()?, skipper)))
        else {
            return;
        };
        let (pass, tracker, mut ops) = (context.pass, &mut self.tracker, gap.into_ops());
        for (thread, exit) in (0..).zip(&skipper.exits).filter_map(|(thread, &exit)| Some((thread, exit?))) {
            let event = Event { kind: EventKind::Gap, thread, site: pass.skipped_site(), ..Event::default() };
            let since = tracker.lanes.get(thread as usize).map_or(exit, |lane| lane.end());
            let seen = tracker.see(&event, since, exit, pass);
            tracker.abandon_epochs(seen, context);
            ops.by_ref().for_each(|op| tracker.apply(&op, &[], ForeseenEnding::Other, &seen, context));
        }
        if let count @ 1.. = std::mem::take(&mut skipper.file_calls) {
            tracker.skip_collectives(pass.file_comm(), count, context);
        }
    }
}
