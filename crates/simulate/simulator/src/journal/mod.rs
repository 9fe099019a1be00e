//! Turns what the ranks do into the events that a recording of them would have.

mod marks;

use std::collections::BTreeSet;
use std::io;

pub use rankscope_event_writer::OperationEnd;
use rankscope_event_writer::{EndingOperation, PollRun, RegionMarks};
use rankscope_format::polling::{LONG_GAP, work_in_gap};
use rankscope_format::stored::Definition;
use rankscope_format::{
    Action, Awaited, Channel, Event, EventKind, Frame, Function, Gap, Label, ModuleId, Nanos, Op, OpenCall,
    RequestId, RunWriter, SiteId, WorldRank,
};
use rankscope_sim_protocol::protocol::OperationForm;
use rustc_hash::FxHashSet;

/// The start of a pause whose `MPI_Pcontrol` has yet to return.
const AT_RETURN: Nanos = Nanos(-1);

/// One thread of a rank, at a moment.
#[derive(Clone, Copy)]
pub struct ThreadMoment {
    pub rank: WorldRank,
    pub thread: u32,
    pub time: Nanos,
}

pub struct SimulationJournal {
    pub writer: RunWriter,
    ranks: Vec<RankLog>,
    labels: FxHashSet<Label>,
    remarks: FxHashSet<String>,
    finalize_sites: FxHashSet<SiteId>,
    /// Saves an allocation for each event.
    scratch: Vec<Op>,
}

#[derive(Default)]
struct RankLog {
    /// By the rank's own numbers.
    modules: Vec<ModuleId>,
    sites: Vec<SiteId>,
    operations: Vec<Option<LoggedOperation>>,
    threads: Vec<ThreadLog>,
    /// When threads ended whose numbers have no successor yet, and those numbers.
    ended_threads: BTreeSet<(Nanos, u32)>,
    latest_request: u32,
    /// Set while the run is paused.
    gap: Option<Box<Gap>>,
    marks: RegionMarks,
    has_begun: bool,
}

#[derive(Default)]
struct ThreadLog {
    /// The outermost first.
    calls: Vec<LoggedCall>,
    /// Those of all open calls.
    ops: Vec<Op>,
    polls: PollRun,
    /// Since its last failed poll.
    slept: Nanos,
}

impl ThreadLog {
    /// Accounts for the gap between its last failed poll and the poll that began at `enter`.
    fn pass_gap(&mut self, enter: Nanos) {
        let (gap, slept) =
            (Nanos(self.polls.gap_before(enter.0 as u64) as i64), std::mem::take(&mut self.slept));
        // A simulated sleep can be of any length.
        if gap >= LONG_GAP || gap > Nanos::ZERO && slept.0 > gap.0 / 2 {
            let work = work_in_gap(gap, gap - slept.min(gap), slept.0 > gap.0 / 2);
            self.polls.add_long_gap(gap.0 as u64, work.0 as u64);
        }
    }

    fn polls_event(&self, thread: u32) -> Option<Event> {
        let (site, enter, exit) = Some(&self.polls).filter(|polls| !polls.is_empty())?.span();
        let event = Event::call(site, Nanos(enter as i64), Nanos(exit as i64), self.polls.ops().collect());
        Some(Event { kind: EventKind::Polls, thread, ..event })
    }
}

struct LoggedCall {
    /// `None` if it is hidden.
    site: Option<SiteId>,
    enter: Nanos,
    first_op: usize,
    is_failed_poll: bool,
}

/// An operation under way that the run knows of.
#[derive(Clone, Copy)]
struct LoggedOperation {
    op: Op,
    site: SiteId,
    is_blocking: bool,
    /// `None` if it is blocking, or began in a pause.
    id: Option<RequestId>,
    /// Orders the receives of a pause.
    serial: u32,
}

impl SimulationJournal {
    pub fn new(writer: RunWriter, ranks: u32) -> Self {
        let ranks = (0..ranks).map(|_| RankLog::default()).collect();
        let (labels, remarks, finalize_sites, scratch) = Default::default();
        Self { writer, ranks, labels, remarks, finalize_sites, scratch }
    }

    /// Takes in a rank's next module, site or label.
    pub fn define(&mut self, rank: WorldRank, definition: Definition) -> io::Result<()> {
        let log = &mut self.ranks[rank.index()];
        let in_run =
            |frame: &Frame| Some(Frame { module: *log.modules.get(frame.module.index())?, ..*frame });
        match definition {
            Definition::Module(_, module) => log.modules.push(self.writer.module(module)),
            Definition::ScriptLine(frame, function) => {
                if let Some(frame) = in_run(&frame) {
                    self.writer.script_line(frame, function);
                }
            }
            Definition::Site(_, site) => {
                let frames: Vec<_> = site.frames.iter().map_while(in_run).collect();
                let id = self.writer.site(&site.function, &frames);
                self.finalize_sites
                    .extend((Function::named(&site.function).action == Action::Finalize).then_some(id));
                log.sites.push(id);
            }
            Definition::Label(label) => return self.describe(rank, label),
            _ => {}
        }
        Ok(())
    }

    /// The number in the run of a thread whose first call is at `time`. As in a recorded run, it follows one that
    /// has ended, so that threads which are started for each step add up to one timeline.
    pub fn begin_thread(&mut self, rank: WorldRank, time: Nanos) -> u32 {
        let log = &mut self.ranks[rank.index()];
        let has_ended = log.ended_threads.first().is_some_and(|&(end, _)| end <= time);
        let vacant = has_ended.then(|| log.ended_threads.pop_first()).flatten();
        let number = vacant.map_or(log.threads.len() as u32, |(_, number)| number);
        log.thread(number);
        number
    }

    pub fn end_thread(&mut self, at: ThreadMoment) -> io::Result<()> {
        let log = &mut self.ranks[at.rank.index()];
        if log.thread(at.thread).calls.is_empty() {
            log.ended_threads.insert((at.time, at.thread));
        }
        self.end_polls(at.rank, at.thread)
    }

    #[inline]
    pub fn enter(&mut self, at: ThreadMoment, site: Option<u32>) {
        let log = &mut self.ranks[at.rank.index()];
        let site = site.and_then(|site| log.sites.get(site as usize).copied());
        let thread = log.thread(at.thread);
        thread.calls.push(LoggedCall {
            site,
            enter: at.time,
            first_op: thread.ops.len(),
            is_failed_poll: false,
        });
    }

    /// Adds an op to the thread's call.
    #[inline]
    pub fn op(&mut self, at: ThreadMoment, op: Op) {
        let thread = self.ranks[at.rank.index()].thread(at.thread);
        if !thread.calls.is_empty() {
            thread.ops.push(op);
        }
    }

    /// The moment at which the thread's call began.
    pub fn entered(&mut self, at: ThreadMoment) -> ThreadMoment {
        let call = self.ranks[at.rank.index()].thread(at.thread).calls.last();
        ThreadMoment { time: call.map_or(at.time, |call| call.enter), ..at }
    }

    pub fn sleep(&mut self, at: ThreadMoment, time: Nanos) {
        self.ranks[at.rank.index()].thread(at.thread).slept += time;
    }

    pub fn fail_poll(&mut self, at: ThreadMoment) {
        if let Some(call) = self.ranks[at.rank.index()].thread(at.thread).calls.last_mut() {
            call.is_failed_poll = true;
        }
    }

    /// Notes the beginning of the operation that the rank calls `request`. A receive is an [`Op::PostRecv`].
    /// Returns whether the run shows it.
    #[inline]
    pub fn begin(&mut self, at: ThreadMoment, request: u32, op: Op, form: OperationForm) -> bool {
        let log = &mut self.ranks[at.rank.index()];
        if log.operations.len() <= request as usize {
            log.operations.resize(request as usize + 1, None);
        }
        let site = log.thread(at.thread).calls.last().and_then(|call| call.site);
        let operation = site.filter(|_| form != OperationForm::Hidden).map(|site| {
            let is_blocking = form == OperationForm::Blocking;
            log.latest_request = log.latest_request.wrapping_add((!is_blocking).into());
            let id = (!is_blocking && log.gap.is_none()).then_some(RequestId(log.latest_request));
            if id.is_some() || !matches!(op, Op::PostRecv { .. }) {
                log.thread(at.thread).ops.push(op.with_request(id));
            }
            LoggedOperation { op, site, is_blocking, id, serial: log.latest_request }
        });
        log.operations[request as usize] = operation;
        operation.is_some()
    }

    #[inline]
    pub fn end(&mut self, at: ThreadMoment, request: u32, fate: OperationEnd) {
        let log = &mut self.ranks[at.rank.index()];
        let Some(LoggedOperation { op, site, is_blocking, id, .. }) =
            log.operations.get_mut(request as usize).and_then(Option::take)
        else {
            return;
        };
        let mut ending = EndingOperation { id, counted_send: None, paused_receive: None };
        match (op, fate) {
            (Op::PostRecv { comm, .. }, OperationEnd::Received { peer, tag, bytes }) if is_blocking => {
                return self.op(at, Op::Recv { comm, peer, tag, bytes, request: None });
            }
            (Op::PostRecv { comm, partitioned, .. }, _) => {
                ending.paused_receive = Some((comm, Channel::of_receive(partitioned)));
            }
            (Op::Send { peer, bytes, .. }, _) => ending.counted_send = id.map(|_| (site, peer, bytes)),
            _ => {}
        }
        let is_message = matches!(op, Op::PostRecv { .. }) || !matches!(fate, OperationEnd::Received { .. });
        ending.ops(if is_message { fate } else { OperationEnd::Completed }).for_each(|op| self.op(at, op));
    }

    /// The id in the timeline of what the rank calls `request`.
    pub fn id(&self, rank: WorldRank, request: u32) -> Option<RequestId> {
        self.ranks[rank.index()].operations.get(request as usize)?.as_ref()?.id
    }

    #[inline]
    pub fn leave(&mut self, at: ThreadMoment) -> io::Result<()> {
        let log = &mut self.ranks[at.rank.index()];
        let thread = RankLog::thread_in(&mut log.threads, at.thread);
        let Some(call) = thread.calls.pop() else { return Ok(()) };
        let mut ops = std::mem::take(&mut self.scratch);
        ops.clear();
        ops.extend(thread.ops.drain(call.first_op..));
        let mut nested = thread.calls.iter().any(|outer| outer.site.is_some());
        // As in a recording, `MPI_Finalize` begins once its callbacks have made their calls.
        if let [outer] = &mut thread.calls[..]
            && call.site.and(outer.site).is_some_and(|site| self.finalize_sites.contains(&site))
        {
            (outer.enter, nested) = (at.time, false);
        }
        let site = call.site.unwrap_or_default();
        let event = Event { thread: at.thread, nested, ..Event::call(site, call.enter, at.time, ops) };
        let written = match &mut log.gap {
            _ if call.site.is_none() => Ok(()),
            // The call that began the pause is in the run.
            Some(gap) if gap.since == AT_RETURN.0 as u64 && gap.thread == at.thread => {
                gap.since = at.time.0 as u64;
                self.write(at.rank, &event)
            }
            Some(gap) => {
                event.ops.iter().for_each(|&op| gap.pass(op));
                let (site, is_full) = (gap.site, gap.is_full());
                if is_full { self.resume(at).and_then(|()| self.pause(at, site)) } else { Ok(()) }
            }
            None if call.is_failed_poll && event.ops.is_empty() && !nested => {
                self.count_poll(at.rank, &event)
            }
            None => self.write(at.rank, &event),
        };
        self.scratch = event.ops;
        written
    }

    fn count_poll(&mut self, rank: WorldRank, call: &Event) -> io::Result<()> {
        let (enter, exit) = (call.enter.0 as u64, call.exit.0 as u64);
        self.ranks[rank.index()].thread(call.thread).pass_gap(call.enter);
        while self.ranks[rank.index()].thread(call.thread).polls.add(call.site, enter, exit).is_none() {
            self.end_polls(rank, call.thread)?;
        }
        Ok(())
    }

    #[inline]
    fn end_polls(&mut self, rank: WorldRank, thread: u32) -> io::Result<()> {
        let log = self.ranks[rank.index()].thread(thread);
        let Some(polls) = log.polls_event(thread) else { return Ok(()) };
        log.polls.clear();
        self.writer.push(rank, &polls)
    }

    fn end_all_polls(&mut self, rank: WorldRank) -> io::Result<()> {
        (0..self.ranks[rank.index()].threads.len() as u32).try_for_each(|thread| self.end_polls(rank, thread))
    }

    #[inline]
    fn write(&mut self, rank: WorldRank, event: &Event) -> io::Result<()> {
        let thread = self.ranks[rank.index()].thread(event.thread);
        if thread.polls.has_site(event.site) {
            thread.pass_gap(event.enter);
            thread.polls.extend_to(event.enter.0 as u64);
        }
        self.end_polls(rank, event.thread)?;
        self.writer.push(rank, event)?;
        let log = &self.ranks[rank.index()];
        if !log.marks.has_skipped() || !log.has_begun || log.gap.is_some() {
            return Ok(());
        }
        self.write_skipped_marks(rank, event.exit)
    }

    /// The rank is about to return from `MPI_Init`.
    pub fn begin_span(&mut self, rank: WorldRank) {
        self.ranks[rank.index()].has_begun = true;
    }

    /// Pauses or resumes a rank's run, from a call of `MPI_Pcontrol` or else at the rank's `site`.
    pub fn switch(&mut self, at: ThreadMoment, is_on: bool, site: Option<u32>) -> io::Result<()> {
        let log = &mut self.ranks[at.rank.index()];
        let own = site.and_then(|site| log.sites.get(site as usize).copied());
        let called = log.thread(at.thread).calls.last().and_then(|call| call.site);
        let Some(site) = own.or(called).filter(|_| log.has_begun) else { return Ok(()) };
        self.resume(at)?;
        match (is_on, own) {
            (true, _) => Ok(()),
            (false, Some(_)) => self.pause(at, site),
            (false, None) => self.pause(ThreadMoment { time: AT_RETURN, ..at }, site),
        }
    }

    fn pause(&mut self, at: ThreadMoment, site: SiteId) -> io::Result<()> {
        self.ranks[at.rank.index()].gap = Some(Box::new(Gap::new(site, at.thread, at.time.0 as u64, true)));
        self.end_all_polls(at.rank)
    }

    /// Ends a pause, if there is one. Receives that began in it enter the timeline now, in their order.
    pub fn resume(&mut self, at: ThreadMoment) -> io::Result<()> {
        let log = &mut self.ranks[at.rank.index()];
        let Some(gap) = log.gap.take() else { return Ok(()) };
        let is_unseen =
            |it: &&mut LoggedOperation| it.id.is_none() && !it.is_blocking && it.op.begins().is_some();
        let mut unseen: Vec<_> = log.operations.iter_mut().flatten().filter(is_unseen).collect();
        unseen.sort_by_key(|operation| operation.serial);
        let posts = unseen.into_iter().map(|operation| {
            operation.id = Some(RequestId(operation.serial));
            operation.op.with_request(operation.id)
        });
        let (site, thread, since) = (gap.site, gap.thread, Nanos(gap.since.min(at.time.0 as u64) as i64));
        let ops = gap.into_ops().chain(posts).collect();
        self.write(at.rank, &Event { kind: EventKind::Gap, thread, ..Event::call(site, since, at.time, ops) })
    }

    pub fn remark(&mut self, text: String) -> io::Result<()> {
        if !self.remarks.contains(&text) {
            self.writer.note(&text)?;
            self.remarks.insert(text);
        }
        Ok(())
    }

    /// The call that a thread is in, or its loop of polls.
    pub fn open_call(&mut self, at: ThreadMoment, awaited: Vec<Awaited>) -> Option<OpenCall> {
        let log = self.ranks[at.rank.index()].thread(at.thread);
        let call = log.calls.iter().rev().find_map(|call| Some((call.site?, call.enter)));
        let (first_site, first_poll, _) = log.polls.span();
        let polls = (first_site, Nanos(first_poll as i64));
        let (site, enter) = call.or((!log.polls.is_empty()).then_some(polls))?;
        let polling = log.polls.has_site(site);
        Some(OpenCall {
            polling,
            ..OpenCall::new(at.thread, site, if polling { polls.1 } else { enter }, awaited)
        })
    }

    /// The loops of polls that a rank's threads are in.
    pub fn unfinished(&self, rank: WorldRank) -> Vec<Event> {
        self.ranks[rank.index()]
            .threads
            .iter()
            .zip(0..)
            .filter_map(|(log, thread)| log.polls_event(thread))
            .collect()
    }

    /// Writes what is left of a rank's events.
    pub fn close(&mut self, at: ThreadMoment) -> io::Result<()> {
        self.resume(at)?;
        self.end_all_polls(at.rank)
    }
}

impl RankLog {
    #[inline]
    fn thread(&mut self, number: u32) -> &mut ThreadLog {
        Self::thread_in(&mut self.threads, number)
    }

    #[inline]
    fn thread_in(threads: &mut Vec<ThreadLog>, number: u32) -> &mut ThreadLog {
        if threads.len() <= number as usize {
            threads.resize_with(number as usize + 1, ThreadLog::default);
        }
        &mut threads[number as usize]
    }
}
