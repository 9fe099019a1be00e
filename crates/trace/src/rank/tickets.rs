//! An operation in flight. It is scored once the rank has ended it and a matcher has answered it, which
//! happens in either order.

use rankscope_format::{CollectiveKind, Flow, SendMode};

use super::{Context, Seen, Tracker};
use crate::lane::{Candidate, Lane};
use crate::matching::{Absence, Answer, Outcome};
use crate::output::Output;
use crate::world::{Purpose, World};
use crate::{Call, Message, Operation, OperationKind, Pattern, Pending};

#[derive(Clone, Copy)]
enum End {
    Open,
    /// It was freed, or has no end that could wait.
    Unseen,
    In(Seen),
}

#[derive(Clone, Copy)]
pub struct Ticket {
    pub operation: Operation,
    pub mode: SendMode,
    pub outcome: Option<Outcome>,
    /// It is a fence that follows another.
    pub closes_epoch: bool,
    /// Goes with the outcome: see [`Answer::idle`].
    idle: bool,
    /// The call that ended it is being kept from a decision until the answer comes.
    holds: bool,
    end: End,
}

impl Ticket {
    #[inline(always)]
    pub fn new(operation: Operation) -> Self {
        let (mode, end) = (SendMode::Standard, End::Open);
        Self { operation, mode, outcome: None, closes_epoch: false, idle: false, holds: false, end }
    }

    /// Whether MPI cannot end the operation before its partner begins.
    #[inline(always)]
    fn needs_partner(&self) -> bool {
        match self.operation.kind {
            OperationKind::Recv | OperationKind::Probe | OperationKind::WinWait => true,
            OperationKind::Send => self.mode == SendMode::Synchronous,
            OperationKind::Collective(kind) => kind == CollectiveKind::Barrier || kind.flow() != Flow::None,
            _ => false,
        }
    }

    #[inline(always)]
    fn pattern(&self) -> Option<Pattern> {
        Some(match self.operation.kind {
            OperationKind::Send if self.mode == SendMode::Buffered => return None,
            OperationKind::Send => Pattern::LateReceiver,
            OperationKind::Recv | OperationKind::Probe => Pattern::LateSender,
            OperationKind::Collective(CollectiveKind::Barrier) => Pattern::WaitAtBarrier,
            OperationKind::Collective(CollectiveKind::WinCreate) => Pattern::WaitAtCreate,
            OperationKind::Collective(CollectiveKind::WinFence) => Pattern::WaitAtFence,
            OperationKind::Collective(CollectiveKind::WinFree) => Pattern::WaitAtFree,
            OperationKind::Collective(kind) => match kind.flow() {
                Flow::FromRoot => Pattern::LateBroadcast,
                Flow::ToRoot => Pattern::EarlyReduce,
                Flow::Prefix => Pattern::EarlyScan,
                Flow::None | Flow::AllToAll | Flow::Neighbors => Pattern::WaitAtNxn,
            },
            OperationKind::Finalize => Pattern::WaitAtFinalize,
            OperationKind::WinWait => Pattern::EarlyWait,
            OperationKind::Lock => Pattern::LockContention,
            OperationKind::Post | OperationKind::Start | OperationKind::Complete => return None,
        })
    }

    /// Whether every member of the communicator stays in this call until the last one arrives.
    fn synchronises(&self, end: &Seen) -> bool {
        let OperationKind::Collective(kind) = self.operation.kind else { return false };
        let all = kind.flow() == Flow::None || kind.flow() == Flow::AllToAll && !kind.receives_by_peer();
        all && end.call == self.operation.call
    }
}

impl Tracker {
    #[inline(always)]
    pub(super) fn end(&mut self, number: u32, seen: Option<&Seen>, context: &mut Context) {
        let ticket = &mut self.tickets[number];
        let answered = ticket.outcome.is_some();
        match seen {
            Some(seen) => ticket.end = End::In(*seen),
            None => ticket.end = End::Unseen,
        }
        if answered {
            self.resolve_answered(number, context);
        } else if let Some(&Seen { call, number: Some(number), .. }) = seen
            && ticket.needs_partner()
        {
            ticket.holds = true;
            self.lanes[call.thread as usize].hold(number);
        }
    }

    /// Out of line, as [`Self::end`] is copied into many places and rarely comes here.
    #[inline(never)]
    fn resolve_answered(&mut self, number: u32, context: &mut Context) {
        if let Ticket { outcome: Some(outcome), idle, .. } = self.tickets[number] {
            self.resolve(number, outcome, idle, context.world, context.output);
        }
    }

    #[inline(always)]
    pub fn answer(&mut self, answer: Answer, world: &World, output: &mut Output) {
        let ticket = &mut self.tickets[answer.ticket];
        if let (OperationKind::Start, Outcome::Partner(post)) = (ticket.operation.kind, answer.outcome()) {
            // Any call of the epoch may be the one that waits, and the epoch may go on for long.
            let start = ticket.operation.call;
            let over = matches!(ticket.end, End::In(complete) if complete.exit <= post.enter);
            let lane = &mut self.lanes[start.thread as usize];
            if let Some((number, site)) =
                lane.call_at(post.enter).filter(|_| start.enter < post.enter && !over)
                && world.site(site).one_sided
            {
                lane.propose(number, Candidate { pattern: Pattern::LatePost, end: post.enter, cause: post });
            }
        }
        if matches!(ticket.end, End::Open) {
            (ticket.outcome, ticket.idle) = (Some(answer.outcome()), answer.idle);
        } else {
            self.resolve(answer.ticket, answer.outcome(), answer.idle, world, output);
        }
    }

    #[inline(always)]
    fn resolve(&mut self, number: u32, outcome: Outcome, idle: bool, world: &World, output: &mut Output) {
        let ticket = self.tickets.remove(number);
        if let Outcome::Absent(absence) = outcome {
            count_absence(ticket, absence, output);
        }
        let End::In(end) = &ticket.end else { return };
        if let Some(number) = end.number.filter(|_| ticket.holds) {
            self.lanes[end.call.thread as usize].release(number);
        }
        if ticket.closes_epoch {
            output.count_epoch(end.call.site, idle, end.exit - end.call.enter);
        }
        match outcome {
            Outcome::Partner(_) if !end.timed => output.not_covered += 1,
            Outcome::Partner(cause) if world.purpose == Purpose::Waits => {
                score(ticket, end, cause, &mut self.lanes[end.call.thread as usize], world, output);
            }
            Outcome::Partner(cause) if ticket.needs_partner() => {
                let among_many = matches!(ticket.operation.kind, OperationKind::Collective(kind) if kind.flow() != Flow::FromRoot);
                output.bounds.add(world, cause, end.call, end.exit, among_many);
            }
            _ => {}
        }
    }

    /// Counts the operations that never ended, and returns those that an open call may be waiting for.
    pub fn unfinished(&self, output: &mut Output) -> Vec<Pending> {
        for number in self.tickets.numbers().into_iter().filter(|number| !self.blocked.contains(number)) {
            if let Some(Outcome::Absent(absence)) = self.tickets[number].outcome {
                count_absence(&self.tickets[number], absence, output);
            }
        }
        let requests = self.requests.iter().map(|(request, number)| (Some(request), number));
        let pending =
            requests.chain(self.blocked.iter().map(|&number| (None, number))).map(|(request, number)| {
                let Ticket { operation, outcome, .. } = self.tickets[number];
                let partner_posted = match outcome {
                    None | Some(Outcome::Absent(Absence::Hidden)) => None,
                    Some(Outcome::Absent(_)) => Some(false),
                    Some(_) => Some(true),
                };
                Pending { request, operation, partner_posted }
            });
        let mut pending: Vec<_> = pending.collect();
        pending.sort_by_key(|each| (each.operation.call.enter, each.request));
        pending
    }
}

#[inline(always)]
fn score(ticket: &Ticket, end: &Seen, cause: Call, lane: &mut Lane, world: &World, output: &mut Output) {
    let Operation { kind, call: post, comm, tag, bytes, .. } = ticket.operation;
    if world.streams.messages && kind == OperationKind::Recv {
        let (tag, receive, received) = (tag.unwrap_or_default(), end.call, end.exit);
        output.parcel.messages.push(Message { comm, tag, bytes, send: cause, post, receive, received });
    }
    if cause.enter > end.exit {
        output.clock_violations += u64::from(ticket.needs_partner());
        if !ticket.needs_partner() && kind != OperationKind::Finalize {
            return;
        }
    }
    let (Some(number), Some(pattern)) = (end.number, ticket.pattern()) else { return };
    let until = cause.enter.min(end.exit);
    if until > end.call.enter && !lane.propose(number, Candidate { pattern, end: until, cause }) {
        output.not_covered += 1;
    }
    if ticket.synchronises(end) && world.run.comms[comm.index()].other_group.is_none() {
        lane.synchronise(number, world.run.comms[comm.index()].group);
    }
}

#[cold]
fn count_absence(ticket: &Ticket, absence: Absence, output: &mut Output) {
    use OperationKind::*;
    let completed = matches!(ticket.end, End::In(_));
    match (ticket.operation.kind, absence) {
        (Finalize | Probe, _) => {}
        (Recv | WinWait, _) if !completed => {}
        (_, Absence::NotYet | Absence::Hidden) => output.not_covered += 1,
        (Send | Recv, _) => output.unmatched.push(ticket.operation),
        (Post | Start | Complete, _) => output.unmatched_others.push(ticket.operation),
        // A collective is counted once, by its matcher, and a wait through its post.
        (Collective(_) | WinWait | Lock, _) => {}
    }
}
