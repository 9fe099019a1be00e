//! What a worker has found when its pass is over.

use rankscope_format::{CallTotals, Nanos, SiteId};
use serde::{Deserialize, Serialize};

use crate::delay::{LateWorkSums, ThreadHistories, fill_stretch};
use crate::forward_pass::ForwardPass;
use crate::history::{ActivityIndex, ActivityTimes};
use crate::matching::NoPartner;
use crate::output::ShardOutput;
use crate::pending_calls::ThreadKey;
use crate::rank::RankReader;
use crate::{ClockAlignment, FailedPolls, HeldLock, QueueStatistics, UnfinishedOperation, WaitTotal};

/// All but its records of waits, which are in a file.
#[derive(Serialize, Deserialize)]
pub struct WorkerSums {
    pub clocks: ClockAlignment,
    pub(crate) shards: Vec<ShardOutput>,
    pub(crate) ranks: Vec<RankSums>,
    pub(crate) late_work: LateWorkSums,
    /// Where each batch of records ends in that file.
    pub(crate) record_ends: Vec<u64>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RankSums {
    pub events: u64,
    pub paused: Nanos,
    /// Where its timeline ends, if calls after that are missing.
    pub cut_short: Option<Nanos>,
    pub waits: Vec<WaitTotal>,
    pub waits_by_thread: Vec<u64>,
    pub polling: Vec<FailedPolls>,
    pub queues: QueueStatistics,
    pub uncovered: Vec<(SiteId, CallTotals)>,
    pub pending: Vec<UnfinishedOperation>,
    pub held_locks: Vec<HeldLock>,
    /// Its time in each activity, as far as it was analysed.
    pub analysed: Vec<(ActivityIndex, Nanos)>,
    /// Between stretches: the computing before the calls at each site, and the time in them.
    pub skipped: Vec<(SiteId, [Nanos; 2])>,
    pub last_stretch: Option<LastStretch>,
}

/// What the thread that ends last did since its last wait. The critical path ends with one of these.
#[derive(Serialize, Deserialize)]
pub(crate) struct LastStretch {
    pub thread: ThreadKey,
    pub end: Nanos,
    /// How many waits the thread had behind it.
    pub waits: u64,
    pub times: Vec<(ActivityIndex, Nanos)>,
}

/// Of this worker's shards and ranks.
pub(crate) fn of(forward: ForwardPass, histories: &ThreadHistories) -> (Vec<ShardOutput>, Vec<RankSums>) {
    let (mut shards, mut ranks) = (Vec::new(), Vec::new());
    let mut scratch = ActivityTimes::new(forward.pass.run.sites.len());
    for mut shard in forward.shards {
        for (reader, queues) in shard.readers.into_iter().zip(shard.matcher.queues()) {
            ranks.push(RankSums::of(reader, queues, &mut shard.output, (histories, &mut scratch)));
        }
        shards.push(ShardOutput {
            observer_batch: Default::default(),
            decided: Default::default(),
            ..shard.output
        });
    }
    (shards, ranks)
}

impl RankSums {
    fn of(
        reader: RankReader,
        queues: QueueStatistics,
        output: &mut ShardOutput,
        (histories, scratch): (&ThreadHistories, &mut ActivityTimes),
    ) -> Self {
        let (pass, rank, tracker) = (histories.pass, reader.rank, reader.tracker);
        let (mut waits_by_thread, mut analysed) = (Vec::new(), Vec::new());
        for (thread, lane) in (0..).zip(&tracker.lanes) {
            let history = histories.of(ThreadKey(rank.rank, thread));
            history.add(pass.origin, history.place(lane.end()), scratch);
            waits_by_thread.push(history.waits_by(history.place(lane.end())).0);
        }
        scratch.take(ActivityIndex::inside(pass.skipped_site()));
        scratch.empty_into(&mut analysed);
        let last = tracker.lanes.iter().map(|lane| lane.end()).zip(0..).max();
        let last_stretch = last.map(|(end, thread)| {
            let (end, thread) = (end.min(pass.align(rank.clock, rank.ended)), ThreadKey(rank.rank, thread));
            let (history, mut times) = (histories.of(thread), Vec::new());
            let (waits, last_wait_end) = history.waits_by(history.place(end));
            history.add(last_wait_end, history.place(end), scratch);
            scratch.empty_into(&mut times);
            fill_stretch(&mut times, end - last_wait_end, SiteId(0));
            LastStretch { thread, end, waits, times }
        });
        let (pending, is_open) =
            (tracker.unfinished(output), !rank.open_calls.is_empty() && rank.matches_to_its_end());
        let mut polling: Vec<_> = tracker.polling.values().copied().collect();
        polling.sort_unstable_by_key(|polling| polling.site);
        let is_cut_short = matches!(reader.closed, Some((_, NoPartner::Hidden)));
        Self {
            events: reader.events - reader.user_marks,
            paused: tracker.paused,
            cut_short: is_cut_short.then(|| last.map_or(pass.origin, |(end, _)| end.max(pass.origin))),
            waits_by_thread,
            polling,
            queues,
            uncovered: tracker.uncovered.iter().map(|(&site, &(_, calls))| (site, calls)).collect(),
            pending: if is_open { pending } else { Vec::new() },
            held_locks: if is_open { tracker.held_locks().collect() } else { Vec::new() },
            waits: tracker.waits.into_rows(rank.rank),
            analysed,
            skipped: reader
                .skipper
                .iter()
                .flat_map(|it| it.skipped.iter())
                .map(|(site, &times)| (site, times))
                .collect(),
            last_stretch,
        }
    }

    /// Adds its time in each activity, with the computing between stretches.
    pub fn add_whole_run(&self, profile: &mut ActivityTimes) {
        self.analysed.iter().for_each(|&(slot, time)| profile.add(slot, time));
        self.skipped.iter().for_each(|&(site, [before, _])| profile.add(ActivityIndex::before(site), before));
    }
}
