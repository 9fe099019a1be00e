//! The writer of a rank's totals and timeline.

mod poll_gaps;
mod repeat;

use std::io;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_event_writer::RegionMarks;
use rankscope_format::codec::{BLOCK_TARGET, Encoder};
use rankscope_format::counters::{CounterStore, CounterTable, count_op, count_polls};
use rankscope_format::polling::LONG_GAP;
use rankscope_format::stored::{Definition, Reading};
use rankscope_format::wire::Wire;
use rankscope_format::{Bytes, Gap, GroupId, Nanos, Op, RequestId, SiteId, TimelineEnd, WorldRank};
use rankscope_rank_buffer::{
    BufferLayout, CounterWriter, FlushDaemonHandle, RankFile, ThreadSlot, TimelineBudget,
};

use self::poll_gaps::GapMeter;
pub use self::repeat::CallEffects;
use crate::call_cache;

/// The encoder remembers 2^11 entries, in 96 KiB.
const ENCODER_BITS: u32 = 11;

/// Who made a call, and when.
#[derive(Clone, Copy)]
pub struct CallStamp {
    pub site: SiteId,
    pub thread: u32,
    pub slot: &'static ThreadSlot,
    pub nested: bool,
    pub enter: u64,
    pub exit: u64,
}

pub struct RecorderJournal {
    pub me: WorldRank,
    shared: &'static BufferLayout,
    counters: CounterWriter,
    encoder: Encoder,
    timeline: &'static mut [u8],
    definitions: &'static mut [u8],
    /// Absent until the process is known to be a rank. Nothing is sealed before that.
    file: Option<RankFile>,
    flush_daemon: Option<FlushDaemonHandle>,
    /// Whether the timeline has not ended.
    has_timeline: bool,
    /// Present while `MPI_Pcontrol` keeps recording off.
    gap: Option<Box<Gap>>,
    /// Between `MPI_Init` and `MPI_Finalize`.
    in_span: bool,
    /// The length at which the current block is sealed.
    block_limit: usize,
    budget: TimelineBudget,
    latest_request: u32,
    /// What the current call has sent or written.
    bytes: Bytes,
    free_threads: Vec<u32>,
    /// By thread.
    gap_meters: Vec<GapMeter>,
    first_reading: Reading,
    /// [`LONG_GAP`] in ticks.
    long_gap: u64,
}

impl RecorderJournal {
    pub fn new(shared: &'static BufferLayout, budget: u64) -> Self {
        // SAFETY: a rank buffer has one journal, which writes only beyond what it has committed.
        let (timeline, definitions) =
            unsafe { (shared.timeline.bytes.buffer(), shared.definitions.bytes.buffer()) };
        let (first_reading, has_timeline) = (shared.clock().reading(), budget > 0);
        let budget = TimelineBudget::new(budget, first_reading.wall_ns);
        let mut journal = Self {
            me: WorldRank(0),
            shared,
            counters: CounterWriter::new(shared),
            encoder: Encoder::new(ENCODER_BITS),
            timeline,
            definitions,
            file: None,
            flush_daemon: None,
            has_timeline: true,
            gap: None,
            in_span: false,
            block_limit: budget.block_limit(),
            budget,
            latest_request: 0,
            bytes: Bytes::ZERO,
            free_threads: Vec::new(),
            gap_meters: Vec::new(),
            first_reading,
            long_gap: u64::MAX,
        };
        if !has_timeline {
            journal.end_timeline(TimelineEnd::TotalsOnly, shared.clock().ticks());
        }
        journal
    }

    pub fn open(&mut self, file: RankFile, flush_daemon: Option<FlushDaemonHandle>, me: WorldRank) {
        (self.file, self.flush_daemon, self.me) = (Some(file), flush_daemon, me);
    }

    pub fn is_open(&self) -> bool {
        self.file.is_some()
    }

    pub fn has_timeline(&self) -> bool {
        self.has_timeline
    }

    #[inline(always)]
    pub fn is_paused(&self) -> bool {
        self.gap.is_some()
    }

    pub fn define(&mut self, definition: &Definition) {
        let (bytes, start) = (definition.to_bytes(), self.shared.definitions.committed());
        let room = self.definitions.get_mut(start..start + bytes.len());
        room.expect("a group is too irregular to store").copy_from_slice(&bytes);
        self.shared.definitions.commit(start + bytes.len());
        if start + bytes.len() >= BLOCK_TARGET {
            self.write(RankFile::seal_definitions);
        }
    }

    pub fn add_thread(&mut self) -> (u32, &'static ThreadSlot) {
        let number = self.free_threads.pop().or_else(|| self.shared.add_thread());
        let number = number.expect("more than 4,096 threads call MPI at once");
        self.gap_meters.resize(self.shared.threads().len(), GapMeter::default());
        (number, &self.shared.threads()[number as usize])
    }

    pub fn release_thread(&mut self, number: u32) {
        let slot = &self.shared.threads()[number as usize];
        slot.close();
        slot.system_id.store(0, Relaxed);
        self.end_polls(number, slot);
        self.free_threads.push(number);
    }

    /// An id for an operation that begins now, if the timeline will show it.
    #[inline(always)]
    pub fn next_request(&mut self) -> Option<RequestId> {
        (self.has_timeline && self.gap.is_none()).then(|| {
            self.latest_request = self.latest_request.wrapping_add(1);
            RequestId(self.latest_request)
        })
    }

    /// The id of the operation after which `age` others have begun, with no pause since.
    #[inline(always)]
    pub fn earlier_request(&self, age: u32) -> Option<RequestId> {
        self.has_timeline.then_some(RequestId(self.latest_request.wrapping_sub(age)))
    }

    /// Starts a call. Its ops and its end must follow before the lock is released.
    #[inline(always)]
    pub fn begin(&mut self, stamp: &CallStamp) {
        if stamp.slot.has_polls() {
            self.end_polls_before(*stamp);
        }
        self.bytes = Bytes::ZERO;
        if self.has_timeline && self.gap.is_none() {
            self.encoder.begin(self.timeline, stamp.site, stamp.thread, stamp.nested);
        }
    }

    /// `peers` is the group that a collective's peers come from, with its size.
    #[inline(always)]
    pub fn op(&mut self, op: &Op, peers: (GroupId, u32)) {
        if let Some(gap) = &mut self.gap {
            return gap.pass(*op);
        }
        self.bytes += count_op(&mut self.counters, self.me, op, |_| peers);
        self.encode(op);
    }

    /// For an op that is no collective.
    #[inline(always)]
    pub fn lone_op(&mut self, op: &Op) {
        self.op(op, Default::default());
    }

    #[inline(always)]
    fn encode(&mut self, op: &Op) {
        if self.has_timeline {
            self.encoder.op(self.timeline, op);
            if self.encoder.len() + 2 * Encoder::ROOM > self.timeline.len() {
                self.end_timeline(TimelineEnd::HugeCall, self.shared.last_exit.get().unwrap_or(1));
            }
        }
    }

    #[inline(always)]
    pub fn end(&mut self, stamp: &CallStamp) {
        self.shared.last_exit.set(Some(stamp.exit));
        if self.gap.is_none() {
            self.counters.add(CounterTable::Site, stamp.site.0, [1, stamp.exit - stamp.enter, self.bytes.0]);
            self.count_thread(stamp);
            self.commit(stamp.enter, stamp.exit);
            self.seal_if_full(stamp.exit);
        }
    }

    #[inline(always)]
    fn count_thread(&mut self, stamp: &CallStamp) {
        if self.in_span && !stamp.nested {
            self.counters.add(CounterTable::Thread, stamp.thread, [1, stamp.exit - stamp.enter, 0]);
        }
    }

    #[inline(always)]
    fn commit(&mut self, enter: u64, exit: u64) {
        if self.has_timeline {
            self.encoder.end(self.timeline, enter, exit);
            self.shared.timeline.commit(self.encoder.len());
        }
    }

    /// Counts a poll that found nothing, and returns how many in a row its site has had.
    #[inline(always)]
    pub fn failed_poll(&mut self, stamp: &CallStamp) -> u64 {
        self.shared.last_exit.set(Some(stamp.exit));
        if self.gap.is_some() {
            return 0;
        }
        count_polls(&mut self.counters, stamp.site, 1, stamp.exit - stamp.enter);
        self.count_thread(stamp);
        self.time_untimed_polls(stamp.thread, stamp.slot, stamp.enter);
        stamp.slot.untimed.forget_pace();
        self.measure_gap(stamp);
        loop {
            if !stamp.slot.has_polls() {
                self.gap_meters[stamp.thread as usize].begin_run();
            }
            match stamp.slot.polls.add(stamp.site, stamp.enter, stamp.exit) {
                Some(count) => return count,
                None => self.end_polls(stamp.thread, stamp.slot),
            }
        }
    }

    /// Gives the polls that were only counted their share of the time before `next_call`.
    #[inline(always)]
    fn time_untimed_polls(&mut self, thread: u32, slot: &ThreadSlot, next_call: u64) {
        if let Some((inside, exit)) = slot.untimed.take(next_call) {
            slot.polls.add_time_at_first(inside, exit);
            count_polls(&mut self.counters, slot.polls.span().0, 0, inside);
            self.counters.add(CounterTable::Thread, thread, [0, inside, 0]);
        }
    }

    #[inline(always)]
    fn measure_gap(&mut self, stamp: &CallStamp) {
        let gap = stamp.slot.polls.gap_before(stamp.enter);
        if gap >= self.long_gap {
            let rate = self.shared.ticks_a_nano();
            let work = self.gap_meters[stamp.thread as usize].work_in(Nanos((gap as f64 / rate) as i64));
            stamp.slot.polls.add_long_gap(gap, (work.0 as f64 * rate) as u64);
        }
    }

    /// A loop of polls lasts until the one that succeeds.
    #[inline(never)]
    fn end_polls_before(&mut self, stamp: CallStamp) {
        self.time_untimed_polls(stamp.thread, stamp.slot, stamp.enter);
        if stamp.slot.polls.has_site(stamp.site) {
            self.measure_gap(&stamp);
            stamp.slot.polls.extend_to(stamp.enter);
        }
        self.end_polls(stamp.thread, stamp.slot);
    }

    /// Moves a thread's run of failed polls to the timeline. The totals have all but the idle time between them.
    #[inline(never)]
    fn end_polls(&mut self, thread: u32, slot: &ThreadSlot) {
        if slot.untimed.pending() != 0 {
            self.time_untimed_polls(thread, slot, self.shared.clock().ticks());
        }
        slot.untimed.forget_pace();
        let ((site, enter, exit), idle) = (slot.polls.span(), slot.polls.idle(self.shared.ticks_a_nano()));
        slot.move_polls(self.shared.timeline.position(), || {
            if self.has_timeline && slot.has_polls() {
                self.encoder.begin(self.timeline, site, thread, false);
                slot.polls.ops().for_each(|op| self.encode(&op));
                self.commit(enter, exit);
            }
        });
        if idle > 0 && self.in_span {
            self.counters.add(CounterTable::Thread, thread, [0, idle, 0]);
        }
        self.seal_if_full(exit);
    }

    /// Writes a moment that the program logged. It is no call, so the totals stay as they are.
    pub fn mark(&mut self, thread: u32, nested: bool, now: u64, ops: impl IntoIterator<Item = Op>) {
        let slot = &self.shared.threads()[thread as usize];
        if slot.has_polls() {
            self.end_polls(thread, slot);
        }
        if self.has_timeline && self.is_open() {
            self.encoder.begin(self.timeline, SiteId(0), thread, nested);
            ops.into_iter().for_each(|op| self.encode(&op));
            self.commit(now, now);
            self.seal_if_full(now);
        }
    }

    /// Writes what was logged before `MPI_Init` or in a pause.
    pub fn write_skipped(&mut self, marks: &mut RegionMarks, now: u64) {
        if self.is_open() {
            marks.take_skipped().for_each(|(thread, ops)| self.mark(thread, false, now, ops));
        }
    }

    fn end_all_polls(&mut self) {
        for (thread, slot) in (0..).zip(self.shared.threads()) {
            self.end_polls(thread, slot);
        }
    }

    /// Whether the current block need not be sealed.
    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.encoder.len() < self.block_limit
    }

    #[inline(always)]
    pub fn seal_if_full(&mut self, now: u64) {
        if !self.has_room() {
            self.seal(now, false);
        }
    }

    /// A block that `must_be_written` is never only held in memory.
    #[cold]
    fn seal(&mut self, now: u64, must_be_written: bool) {
        if let Some(file) = &mut self.file {
            let written = match must_be_written {
                true => self.budget.write(file, self.encoder.len()),
                false => self.budget.seal(file, self.shared, self.encoder.len()),
            };
            self.write(|_| written);
            self.block_limit = self.budget.block_limit();
            self.encoder.next_block();
        }
        // A process that makes this many calls before `MPI_Init` is not to fill the rank buffer with them.
        if self.has_timeline && (self.budget.is_spent() || self.encoder.len() > 64 * BLOCK_TARGET) {
            self.end_timeline(TimelineEnd::Budget, now);
        }
        if !self.has_timeline {
            self.block_limit = usize::MAX;
        }
    }

    #[cold]
    fn end_timeline(&mut self, why: TimelineEnd, at: u64) {
        (self.has_timeline, self.block_limit) = (false, usize::MAX);
        self.shared.end_timeline(why, at);
    }

    /// Puts everything so far into the file. `ended` says that nothing more is expected.
    pub fn drain(&mut self, ended: bool) {
        if self.file.as_ref().is_some_and(|file| !file.is_drained()) {
            self.end_all_polls();
            self.seal(self.shared.clock().ticks(), true);
            self.write(|file| file.drain(ended));
        }
    }

    /// A failure unwinds to [`AttachedRecorder::guarded`](crate::tool::AttachedRecorder::guarded), which stops the recording.
    fn write(&mut self, write: impl FnOnce(&mut RankFile) -> io::Result<()>) {
        if let Some(file) = &mut self.file
            && let Err(error) = write(file)
        {
            std::panic::resume_unwind(Box::new(format!("cannot write {}: {error}", file.path().display())));
        }
    }

    /// MPI has become usable: for the first time, or again with a new session.
    pub fn enter_span(&mut self, now: u64) {
        self.in_span = true;
        self.shared.measure_ticks(self.first_reading);
        self.long_gap = (LONG_GAP.0 as f64 * self.shared.ticks_a_nano()) as u64;
        self.shared.began.set(self.shared.began.get().or(Some(now)));
        self.shared.span_entered.set(Some(now));
        self.shared.finalized.store(false, Relaxed);
        self.shared.finalizing.set(None);
        self.flush_daemon.iter().for_each(FlushDaemonHandle::resume_publishing);
    }

    pub fn leave_span(&mut self, now: u64) {
        call_cache::forget_all();
        self.end_all_polls();
        self.in_span = false;
        self.shared.finalizing.set(Some(now));
    }

    pub fn finalized(&mut self) {
        self.shared.finalized.store(true, Relaxed);
        self.flush_daemon.iter().for_each(FlushDaemonHandle::await_samples);
        self.drain(true);
        self.flush_daemon.iter().for_each(FlushDaemonHandle::stop_publishing);
    }

    /// The process is exiting.
    pub fn exit(&mut self) {
        self.drain(true);
        self.flush_daemon.iter().for_each(FlushDaemonHandle::await_conclusion);
    }

    /// The call that `stamp` describes is about to end the job. Slurm then kills the flush daemon too.
    pub fn abort(&mut self, stamp: &CallStamp) {
        stamp.slot.open(stamp.site, self.shared.clock().ticks());
        self.shared.is_aborting.store(true, Relaxed);
        self.drain(true);
    }

    pub fn pause(&mut self, site: SiteId, thread: u32, now: u64) {
        call_cache::forget_all();
        self.end_all_polls();
        self.gap = Some(Box::new(Gap::new(site, thread, now, self.has_timeline)));
        self.shared.paused_since.set(Some(now));
    }

    /// Ends a pause, if there is one, and writes its gap. `pending` adds the receives that began in it.
    pub fn resume(&mut self, now: u64, pending: impl FnOnce(&mut Self) -> Vec<Op>) {
        let Some(gap) = self.gap.take() else { return };
        self.shared.paused_since.set(None);
        self.shared.paused.fetch_add(now.saturating_sub(gap.since), Relaxed);
        let (site, thread, since, pending) = (gap.site, gap.thread, gap.since, pending(self));
        if self.has_timeline {
            self.encoder.begin(self.timeline, site, thread, false);
            self.encoder.mark_gap(self.timeline);
        }
        gap.into_ops().chain(pending).for_each(|op| self.lone_op(&op));
        self.commit(since, now.max(since));
        self.seal_if_full(now);
    }

    /// Writes what a long pause has gathered, so that memory stays bounded.
    #[inline(always)]
    pub fn relieve_gap(&mut self, now: u64) {
        if let Some((site, thread)) =
            self.gap.as_ref().filter(|gap| gap.is_full()).map(|gap| (gap.site, gap.thread))
        {
            self.resume(now, |_| Vec::new());
            self.pause(site, thread, now);
        }
    }
}
