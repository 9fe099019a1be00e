//! When nothing can move: whether that is a deadlock, and what each thread waits for.

use std::time::{Duration, Instant};

use rankscope_engine::MatchSpace;
use rankscope_format::{Awaited, AwaitedKind, Communicator, OpenCall, RmaSyncKind, WorldRank};
use rankscope_sim_protocol::protocol::StopReason;

use super::operations::ServerRequestRole;
use super::{RankThread, SimulationServer};
use crate::{Error, MainLoopExit, SimulationEnd};

/// How long the threads that are outside MPI must all have been blocked before they are given up.
pub(super) const PATIENCE: Duration = Duration::from_secs(2);

impl SimulationServer<'_> {
    /// A thread that is outside MPI may yet make the call that the others wait for. This returns when one does.
    pub(super) fn await_threads(&mut self) -> Result<(), MainLoopExit> {
        let mut last_activity = Instant::now();
        loop {
            let mut has_others = false;
            for rank in self.all_ranks() {
                if self.ranks[rank.index()].has_retired {
                    continue;
                }
                if let Some(status) = self.processes.ending(rank) {
                    return self.retire(rank, status);
                }
                if self.processes.wants_turn(rank) {
                    return self.proceed(rank);
                }
                let stopped = self.ranks[rank.index()].threads.iter().filter(|it| it.stop.is_some()).count();
                let activity = self.processes.activity(rank);
                if activity.len() > stopped {
                    has_others = true;
                    last_activity = if activity.contains(&true) { Instant::now() } else { last_activity };
                }
            }
            // A thread may have asked for the turn and then been counted as blocked.
            if (!has_others || last_activity.elapsed() > PATIENCE)
                && !self.all_ranks().any(|rank| self.processes.wants_turn(rank))
            {
                return Err(SimulationEnd::Deadlock.into());
            }
            self.processes.doze();
            self.attend(None)?;
        }
    }

    /// Polls that grow dearer use all simulated time up, if they can never succeed.
    #[cold]
    pub(super) fn explain(&self, error: rankscope_engine::Error) -> Error {
        let mut threads = self.ranks.iter().flat_map(|rank| &rank.threads);
        match error {
            rankscope_engine::Error::OutOfTime if threads.any(|it| it.failed_poll.is_some()) => {
                Error::EndlessPolls
            }
            error => error.into(),
        }
    }

    pub(super) fn open_calls(&mut self, rank: WorldRank) -> Vec<OpenCall> {
        let mut calls = Vec::new();
        for thread in 0..self.ranks[rank.index()].threads.len() {
            let state = &self.ranks[rank.index()].threads[thread];
            if state.timeline.is_none() {
                continue;
            }
            let who = RankThread { rank, thread: thread as u32, actor: state.actor };
            let stop = state.stop.as_ref().or(state.failed_poll.as_ref()).cloned();
            let awaited = stop.and_then(|stop| self.awaited_in(rank, stop)).unwrap_or_default();
            calls.extend(self.journal.open_call(self.at(who), awaited));
        }
        calls
    }

    fn awaited_in(&mut self, rank: WorldRank, stop: StopReason) -> Option<Vec<Awaited>> {
        let (window, peers) = match stop {
            StopReason::Wait { requests, .. } | StopReason::Test { requests, .. } => {
                return Some(requests.into_iter().filter_map(|it| self.awaited_request(rank, it)).collect());
            }
            StopReason::WaitWatched { set } | StopReason::TestWatched { set, .. } => {
                let operations = (0..).zip(&self.ranks[rank.index()].operations);
                let watched = operations.filter(|(_, it)| it.is_some_and(|it| it.watch_set == Some(set)));
                return self.awaited_in(
                    rank,
                    StopReason::Wait { requests: watched.map(|it| it.0).collect(), is_any: true },
                );
            }
            StopReason::Probe { pattern, .. } => {
                let wanted = self.pattern(rank, pattern, MatchSpace::Program).ok()?;
                return Some(vec![self.awaited(
                    rank,
                    pattern.comm,
                    AwaitedKind::Recv,
                    (wanted.peer, wanted.tag),
                )?]);
            }
            StopReason::Synchronise { window, kind: RmaSyncKind::Wait, .. }
            | StopReason::TestExposure { window } => (window, self.seat(rank, window).ok()?.origins.to_vec()),
            StopReason::Synchronise { window, peers, .. } => {
                let group = self.view(rank, window).ok()?.peers;
                (window, peers.into_iter().filter_map(|peer| group.member(peer)).collect())
            }
            StopReason::Init
            | StopReason::Finalize
            | StopReason::Flush
            | StopReason::FetchReplies { .. }
            | StopReason::GiveWay
            | StopReason::PollOwnThreads => {
                return None;
            }
        };
        peers
            .into_iter()
            .map(|peer| self.awaited(rank, window, AwaitedKind::Window, (Some(peer), None)))
            .collect()
    }

    fn awaited_request(&mut self, rank: WorldRank, number: u32) -> Option<Awaited> {
        let operation = *self.operation(rank, number).ok()?;
        if self.outcome(&operation).is_some() {
            return None;
        }
        let kind = operation.role.awaited_kind()?;
        let mut awaited = self.awaited(rank, operation.comm, kind, (operation.peer, operation.tag))?;
        if let ServerRequestRole::Collective { kind, number, persistent, .. } = operation.role {
            awaited.collective = Some((kind, number));
            if let Some(number) = persistent {
                awaited.comm_key = Communicator::key_of_persistent(awaited.comm_key, number);
            }
        }
        Some(Awaited { request: self.journal.id(rank, number), ..awaited })
    }
}
