//! Turns what the ranks do into the events that a recording of them would have.

mod marks;

use std::collections::BTreeSet;
use std::io;

use rankscope_format::{
    Awaited, Bytes, Channel, Event, EventKind, Gap, Label, Nanos, Op, OpenCall, RequestId, RunWriter, SiteId,
    WorldRank,
};
use rankscope_sim_protocol::protocol::OperationForm;
use rustc_hash::FxHashSet;

use crate::sites::ServerSiteTable;

/// A run of failed polls has at most this many sites.
const POLL_SITES: usize = 8;
/// How many operations an open call lists.
const AWAITED: usize = 64;
/// The start of a pause whose `MPI_Pcontrol` has yet to return.
const AT_RETURN: Nanos = Nanos(-1);

/// One thread of a rank, at a moment.
#[derive(Clone, Copy)]
pub struct ThreadMoment {
    pub rank: WorldRank,
    pub thread: u32,
    pub time: Nanos,
}

/// How an operation has ended.
#[derive(Clone, Copy)]
pub enum OperationEnd {
    Completed,
    Received { peer: WorldRank, tag: i32, bytes: Bytes },
    Cancelled,
    Freed,
}

pub struct SimulationJournal {
    pub writer: RunWriter,
    sites: ServerSiteTable,
    ranks: Vec<RankLog>,
    labels: FxHashSet<Label>,
    remarks: FxHashSet<String>,
    /// Saves an allocation for each event.
    scratch: Vec<Op>,
}

#[derive(Default)]
struct RankLog {
    /// By the rank's own numbers.
    sites: Vec<SiteId>,
    operations: Vec<Option<LoggedOperation>>,
    threads: Vec<ThreadLog>,
    /// When threads ended whose numbers have no successor yet, and those numbers.
    ended_threads: BTreeSet<(Nanos, u32)>,
    latest_request: u32,
    /// Set while the run is paused.
    gap: Option<Box<Gap>>,
    /// The threads and numbers of the marks that were logged before `MPI_Init` or in a pause, with their counts.
    skipped_marks: Vec<(u32, i32, u64)>,
    has_begun: bool,
}

#[derive(Default)]
struct ThreadLog {
    /// The outermost first.
    calls: Vec<LoggedCall>,
    /// Those of all open calls.
    ops: Vec<Op>,
    polls: Option<Event>,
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
        let (sites, labels, remarks, scratch) = Default::default();
        Self { writer, sites, ranks, labels, remarks, scratch }
    }

    pub fn define_site(&mut self, rank: WorldRank, function: &str, path: String, address: u64) {
        let site = self.sites.define(&mut self.writer, function, path, address);
        self.ranks[rank.index()].sites.push(site);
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
        let ending = match (op, fate, id) {
            (Op::PostRecv { .. }, OperationEnd::Received { peer, tag, bytes }, Some(request)) => {
                Op::Received { request, peer, tag, bytes }
            }
            (Op::PostRecv { comm, .. }, OperationEnd::Received { peer, tag, bytes }, None) if is_blocking => {
                Op::Recv { comm, peer, tag, bytes, request: None }
            }
            (Op::PostRecv { comm, partitioned, .. }, OperationEnd::Received { peer, tag, .. }, None) => {
                let channel = Channel::of_receive(partitioned);
                Op::Skipped { comm, channel, peer, tag, count: 1 }
            }
            (_, _, None) => return,
            (_, OperationEnd::Cancelled, Some(request)) => Op::Cancelled { request },
            (_, OperationEnd::Freed, Some(request)) => Op::Freed { request },
            (_, _, Some(request)) => Op::Completed { request },
        };
        self.op(at, ending);
        if let (Op::Send { peer, bytes, .. }, OperationEnd::Cancelled) = (op, fate) {
            self.op(at, Op::Withdrawn { site, peer, bytes });
        }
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
        let nested = thread.calls.iter().any(|outer| outer.site.is_some());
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
        let is_here = |op: &Op| matches!(*op, Op::Polls { site, .. } if site == call.site);
        let polls = &self.ranks[rank.index()].thread(call.thread).polls;
        if polls.as_ref().is_some_and(|polls| polls.ops.len() == POLL_SITES && !polls.ops.iter().any(is_here))
        {
            self.end_polls(rank, call.thread)?;
        }
        let polls = &mut self.ranks[rank.index()].thread(call.thread).polls;
        let polls = polls.get_or_insert_with(|| Event { kind: EventKind::Polls, ops: Vec::new(), ..*call });
        polls.exit = call.exit;
        match polls.ops.iter_mut().find(|op| is_here(op)) {
            Some(Op::Polls { count, time, .. }) => {
                (*count, *time) = (*count + 1, *time + call.exit - call.enter)
            }
            _ => polls.ops.push(Op::Polls { site: call.site, count: 1, time: call.exit - call.enter }),
        }
        Ok(())
    }

    #[inline]
    fn end_polls(&mut self, rank: WorldRank, thread: u32) -> io::Result<()> {
        match self.ranks[rank.index()].thread(thread).polls.take() {
            Some(polls) => self.writer.push(rank, &polls),
            None => Ok(()),
        }
    }

    fn end_all_polls(&mut self, rank: WorldRank) -> io::Result<()> {
        (0..self.ranks[rank.index()].threads.len() as u32).try_for_each(|thread| self.end_polls(rank, thread))
    }

    #[inline]
    fn write(&mut self, rank: WorldRank, event: &Event) -> io::Result<()> {
        self.end_polls(rank, event.thread)?;
        self.writer.push(rank, event)?;
        let log = &self.ranks[rank.index()];
        if log.skipped_marks.is_empty() || !log.has_begun || log.gap.is_some() {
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
    pub fn open_call(&mut self, at: ThreadMoment, mut awaited: Vec<Awaited>) -> Option<OpenCall> {
        let log = self.ranks[at.rank.index()].thread(at.thread);
        let call = log.calls.iter().rev().find_map(|call| Some((call.site?, call.enter)));
        let is_polled = |site| move |op: &Op| matches!(*op, Op::Polls { site: polled, .. } if polled == site);
        let (site, enter) = call.or(log.polls.as_ref().map(|polls| (polls.site, polls.enter)))?;
        let polls = log.polls.as_ref().filter(|polls| polls.ops.iter().any(is_polled(site)));
        let unlisted = awaited.len().saturating_sub(AWAITED) as u32;
        awaited.truncate(AWAITED);
        let enter = polls.map_or(enter, |polls| polls.enter);
        Some(OpenCall { thread: at.thread, site, enter, polling: polls.is_some(), awaited, unlisted })
    }

    /// The loops of polls that a rank's threads are in.
    pub fn unfinished(&self, rank: WorldRank) -> Vec<Event> {
        self.ranks[rank.index()].threads.iter().filter_map(|thread| thread.polls.clone()).collect()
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
