//! What threads stop for, and their answers.
//!
//! A stop has the engine wait for something, and is then concluded with the engine's time at the thread's.
//! So a test or a probe sees exactly what has happened by that simulated moment.

use rankscope_engine::{EngineRequest, MatchSpace, Picos};
use rankscope_format::{CommRank, Op, RmaSyncKind, WorldRank};
use rankscope_sim_protocol::protocol::OperationForm;
use rankscope_sim_protocol::protocol::{
    DoneNotice, HostDescription, MatchPattern, ProbeResult, SimulatorNotice, StopReason, WordCodec,
};

use super::operations::{FREED_SET, ServerRequest, ServerRequestRole, watch_key};
use super::{RankThread, ServerThread, SimulationServer};
use crate::{Error, MainLoopExit};

/// What a poll costs after one that has failed, at the least. At no cost, a loop of them would stop time.
const LEAST_POLL: Picos = Picos(100_000);
/// The most by which a poll's cost grows. Without a limit, n polls in a row would cost n² of them.
const MOST_GROWTH: u64 = 100;
/// What `MPI_Win_sync` costs, in a loop that waits for another rank's store.
const GIVING_WAY: Picos = Picos(1_000_000);

/// An index into [`ServerThread::failures`].
#[derive(Clone, Copy)]
enum PollKind {
    Test,
    Probe,
}

impl SimulationServer<'_> {
    #[inline]
    fn thread(&mut self, who: RankThread) -> &mut ServerThread {
        &mut self.ranks[who.rank.index()].threads[who.thread as usize]
    }

    #[inline]
    pub(super) fn stop(&mut self, who: RankThread, stop: StopReason) -> Result<(), MainLoopExit> {
        let goes_on = match &stop {
            StopReason::Init => self.spend(who, self.machine.settings.init),
            StopReason::Finalize => self.enter_finalize(who)?,
            StopReason::Flush | StopReason::FetchReplies { .. } => true,
            // The run learns of the communicator now, and not at a checkpoint that happens to find the probe waiting.
            StopReason::Probe { pattern, blocks, .. } => {
                self.ids(who.rank, pattern.comm)?;
                *blocks || self.poll(who, PollKind::Probe)
            }
            StopReason::GiveWay => self.spend(who, GIVING_WAY),
            StopReason::PollOwnThreads => {
                let factor = self.growth(who, PollKind::Test);
                self.spend(who, Picos(GIVING_WAY.0 * factor))
            }
            StopReason::Wait { requests, is_any } => {
                let begun = self.requests(who.rank, requests)?;
                match is_any {
                    true => begun.len() < requests.len() || self.engine.wait_any(who.actor, &begun),
                    false => self.engine.wait_all(who.actor, &begun),
                }
            }
            StopReason::WaitWatched { set } => match self.engine.await_watched(watch_key(who.rank, *set)) {
                Some(signal) => self.await_signal(who, signal),
                None => true,
            },
            StopReason::Test { .. } | StopReason::TestWatched { .. } => self.poll(who, PollKind::Test),
            StopReason::Synchronise { window, kind, peers, is_checked } => {
                // On the rank's own window the engine takes no time, and a loop may be polling it.
                if peers.iter().all(|&peer| self.position(who.rank, *window, who.rank).ok() == Some(peer)) {
                    self.spend(who, LEAST_POLL);
                }
                let request = self.synchronise(who, *window, (*kind, *is_checked), peers)?;
                request.is_none_or(|request| self.await_signal(who, request))
            }
            &StopReason::TestExposure { window } => {
                let request = self.end_exposure(who, window)?;
                self.seat(who.rank, window)?.exposure = Some(request);
                self.poll(who, PollKind::Test)
            }
        };
        self.thread(who).stop = Some(stop);
        if goes_on { self.conclude(who) } else { Ok(()) }
    }

    fn spend(&mut self, who: RankThread, time: Picos) -> bool {
        self.engine.delay(who.actor, time);
        true
    }

    /// Polls grow dearer only so that a loop of nothing else ends soon. Time between them does that as well,
    /// and so does a new operation.
    #[inline]
    pub(super) fn forgive_polls(&mut self, who: RankThread, time: Picos) {
        let costs = [self.machine.settings.test, self.machine.settings.iprobe];
        for (failures, cost) in self.thread(who).failures.iter_mut().zip(costs).filter(|it| *it.0 > 1) {
            *failures = failures.saturating_sub(time.0 / cost.max(LEAST_POLL).0).max(1);
        }
    }

    /// How many times its first cost a thread's next poll has.
    fn growth(&mut self, who: RankThread, poll: PollKind) -> u64 {
        let failures = self.thread(who).failures[poll as usize];
        if self.machine.settings.grows_injected_times { MOST_GROWTH.min(failures + 1) } else { 1 }
    }

    fn poll(&mut self, who: RankThread, poll: PollKind) -> bool {
        let (settings, failures) = (&self.machine.settings, self.thread(who).failures[poll as usize]);
        let cost = match poll {
            PollKind::Test => settings.test,
            PollKind::Probe => settings.iprobe,
        };
        let cost = if failures == 0 { cost } else { cost.max(LEAST_POLL) };
        let cost = Picos(cost.0.saturating_mul(self.growth(who, poll)));
        self.polled += cost.seconds();
        self.spend(who, cost)
    }

    fn count_poll(&mut self, who: RankThread, poll: PollKind, found: bool) {
        let failures = &mut self.thread(who).failures[poll as usize];
        *failures = if found { 0 } else { *failures + 1 };
        if !found {
            self.journal.fail_poll(self.at(who));
        }
    }

    fn await_signal(&mut self, who: RankThread, request: EngineRequest) -> bool {
        self.thread(who).signal = Some(request);
        self.engine.wait_all(who.actor, &[request])
    }

    fn enter_finalize(&mut self, who: RankThread) -> Result<bool, MainLoopExit> {
        let entered = self.journal.entered(self.at(who));
        self.journal.resume(entered)?;
        let request = self.engine.expect_signal();
        self.finalizing.push(request);
        if self.finalizing.len() == self.ranks.len() {
            std::mem::take(&mut self.finalizing).into_iter().for_each(|request| self.engine.signal(request));
        }
        Ok(self.await_signal(who, request))
    }

    fn synchronise(
        &mut self,
        who: RankThread,
        window: u32,
        (kind, is_checked): (RmaSyncKind, bool),
        peers: &[CommRank],
    ) -> Result<Option<EngineRequest>, Error> {
        let view = self.view(who.rank, window)?;
        let peers = peers.iter().map(|&peer| view.world_rank(who.rank, peer));
        let (context, peers) = (view.comm.context, peers.collect::<Result<Vec<_>, _>>()?);
        self.record_sync(who, window, kind, &peers)?;
        match kind {
            RmaSyncKind::LockShared | RmaSyncKind::LockExclusive if !is_checked => return Ok(None),
            RmaSyncKind::Wait => return self.end_exposure(who, window).map(Some),
            RmaSyncKind::Post => self.seat(who.rank, window)?.origins = peers.as_slice().into(),
            _ => {}
        }
        Ok(Some(self.engine.synchronise(who.actor, context, kind, &peers)))
    }

    fn record_sync(
        &mut self,
        who: RankThread,
        window: u32,
        kind: RmaSyncKind,
        peers: &[WorldRank],
    ) -> Result<(), Error> {
        let (at, window) = (self.at(who), self.ids(who.rank, window)?.0);
        for index in 0..peers.len().max(1) {
            self.journal.op(at, Op::Sync { window, kind, peer: peers.get(index).copied() });
        }
        Ok(())
    }

    /// The wait for the end of the window's exposure epoch, which a test may have begun.
    fn end_exposure(&mut self, who: RankThread, window: u32) -> Result<EngineRequest, Error> {
        let context = self.view(who.rank, window)?.comm.context;
        let begun = self.seat(who.rank, window)?.exposure.take();
        Ok(begun.unwrap_or_else(|| self.engine.synchronise(who.actor, context, RmaSyncKind::Wait, &[])))
    }

    /// Answers a thread's stop, unless it has to wait further.
    #[inline]
    pub(super) fn conclude(&mut self, who: RankThread) -> Result<(), MainLoopExit> {
        if !self.engine.catch_up(who.actor) {
            return Ok(());
        }
        self.have_orders_obeyed()?;
        let (rank, thread) = (who.rank, self.thread(who));
        let (stop, signal) = (thread.stop.take().expect("the thread is stopped"), thread.signal.take());
        signal.into_iter().for_each(|signal| self.engine.release(signal));
        let (mut found, mut probed, mut done) = (true, None, Vec::new());
        match &stop {
            StopReason::Init => self.welcome(rank),
            StopReason::Finalize => self.ranks[rank.index()].has_finalized = true,
            StopReason::Flush | StopReason::GiveWay | StopReason::Synchronise { .. } => {}
            StopReason::PollOwnThreads => {
                found = false;
                self.thread(who).failures[PollKind::Test as usize] += 1;
            }
            StopReason::FetchReplies { requests } => {
                for &request in requests {
                    done.extend(self.tell_reply(rank, request)?.map(|ending| DoneNotice { request, ending }));
                }
            }
            StopReason::Wait { requests, is_any } => self.report(who, requests, *is_any, &mut done)?,
            StopReason::Test { requests, is_any } => {
                self.report(who, requests, true, &mut done)?;
                found = if *is_any { !done.is_empty() } else { done.len() == requests.len() };
                self.count_poll(who, PollKind::Test, found);
            }
            &StopReason::WaitWatched { set } | &StopReason::TestWatched { set, .. } => {
                let ended = self.take_watched(rank, set);
                self.report(who, &ended, true, &mut done)?;
                if let StopReason::TestWatched { needed, .. } = stop {
                    found = done.len() as u64 >= needed;
                    self.count_poll(who, PollKind::Test, found);
                }
            }
            &StopReason::Probe { pattern, blocks, request } => {
                probed = self.probe(who, pattern, request)?;
                if !blocks {
                    found = probed.is_some();
                    self.count_poll(who, PollKind::Probe, found);
                } else if probed.is_none() {
                    let request =
                        self.engine.probe(who.actor, self.pattern(rank, pattern, MatchSpace::Program)?);
                    self.await_signal(who, request);
                    self.thread(who).stop = Some(stop);
                    return Ok(());
                }
            }
            &StopReason::TestExposure { window } => {
                let request = self.end_exposure(who, window)?;
                found = self.engine.outcome(request).is_some();
                if found {
                    self.engine.release(request);
                    self.record_sync(who, window, RmaSyncKind::Wait, &[])?;
                } else {
                    self.seat(rank, window)?.exposure = Some(request);
                }
                self.count_poll(who, PollKind::Test, found);
            }
        }
        if self.ranks[rank.index()].freed > 0 {
            self.report_freed(rank, &mut done)?;
        }
        self.thread(who).failed_poll = (!found).then_some(stop);
        let now = self.engine.clock(who.actor).0;
        SimulatorNotice::Answer { thread: who.thread, now, found, probed, done }
            .put(&mut self.ranks[rank.index()].notices);
        Ok(())
    }

    fn welcome(&mut self, rank: WorldRank) {
        let (platform, id) = (&self.machine.platform, self.machine.hosts[rank.index()]);
        let host = &platform.hosts()[id.index()];
        let is_crowded = self.crowded_hosts[id.index()];
        let cores_per_rank = (f64::from(host.cores) / f64::from(self.guests[id.index()])).max(1.0);
        let host = HostDescription {
            number: id.0,
            name: platform.host_name(id),
            speed: host.speed,
            is_crowded,
            cores_per_rank,
        };
        SimulatorNotice::Welcome { host }.put(&mut self.ranks[rank.index()].notices);
        self.journal.begin_span(rank);
    }

    /// Lists those of the requests that have ended. If `is_unpaid`, it charges their receive overheads.
    #[inline]
    fn report(
        &mut self,
        who: RankThread,
        requests: &[u32],
        is_unpaid: bool,
        done: &mut Vec<DoneNotice>,
    ) -> Result<(), Error> {
        done.reserve(requests.len());
        for &request in requests {
            let Some(ending) = self.tell(who.rank, request)? else { continue };
            done.push(DoneNotice { request, ending });
            if is_unpaid && let Some(ended) = self.operation(who.rank, request)?.request {
                self.engine.wait_all(who.actor, &[ended]);
            }
        }
        Ok(())
    }

    #[cold]
    fn report_freed(&mut self, rank: WorldRank, done: &mut Vec<DoneNotice>) -> Result<(), Error> {
        for request in self.take_watched(rank, FREED_SET) {
            if let Some(ending) = self.tell(rank, request)? {
                done.push(DoneNotice { request, ending });
                self.forget(rank, request);
                self.ranks[rank.index()].freed -= 1;
            }
        }
        Ok(())
    }

    /// Looks for a message, and with a `request` begins to receive it.
    fn probe(
        &mut self,
        who: RankThread,
        pattern: MatchPattern,
        request: Option<u32>,
    ) -> Result<Option<ProbeResult>, Error> {
        let wanted = self.pattern(who.rank, pattern, MatchSpace::Program)?;
        let Some(found) = self.engine.peek(who.rank, wanted) else { return Ok(None) };
        let (comm, peer, tag, bytes) =
            (self.ids(who.rank, pattern.comm)?.0, found.source, found.tag, found.bytes);
        match request {
            None => self.journal.op(self.at(who), Op::Probe { comm, peer, tag, bytes }),
            Some(request) => {
                let exact = rankscope_engine::ReceivePattern { peer: Some(peer), tag: Some(tag), ..wanted };
                let op = Op::Recv { comm, peer, tag, bytes, request: None };
                let begun = Some(self.engine.receive(who.actor, exact));
                let operation = ServerRequest::new(begun, pattern.comm, op, ServerRequestRole::Receive);
                self.begin(who, request, (op, OperationForm::Nonblocking), operation)?;
            }
        }
        Ok(Some(ProbeResult { source: self.position(who.rank, pattern.comm, peer)?, tag, len: bytes.0 }))
    }
}
