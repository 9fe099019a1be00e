//! The main loop: it carries out each rank's commands as far as the engine lets it, and gives a rank the turn
//! when it has an answer for it.
//!
//! A rank has one queue for all its threads, so that its numbers for requests and communicators keep their
//! meaning. Each thread is an actor. A command that takes time holds the queue up; a stop holds up only its thread.

mod checkpoints;
mod comms;
mod hang_report;
mod operations;
mod orders;
mod pacing;
mod stops;

use std::process::ExitStatus;

use rankscope_engine::{Actor, Engine, Machine, Picos, SharedMalloc};
use rankscope_format::{RunWriter, WorldRank};
use rankscope_sim_protocol::heap::SharedHeap;
use rankscope_sim_protocol::memory::SharedMemory;
use rankscope_sim_protocol::protocol::{
    self, RankCommand, SharedMallocMode, SimulatorNotice, StopReason, WordCodec,
};

use self::checkpoints::CheckpointTimer;
use self::comms::{CommMember, ServerCommTable};
use self::operations::ServerRequest;
use self::orders::KeptOrder;
use self::pacing::AlarmQueue;
use crate::journal::{SimulationJournal, ThreadMoment};
use crate::processes::{RankProcesses, TurnState};
use crate::{Error, MainLoopExit, SimulationEnd, SimulationProgress};

/// More threads or pending requests than this in one rank are taken for damage.
const MOST_NUMBERS: u32 = 1 << 26;
/// The most that a failed poll takes in a real MPI.
const REAL_POLL: Picos = Picos(5_000_000);

pub struct SimulationServer<'a> {
    machine: &'a Machine,
    engine: Engine,
    processes: RankProcesses<'a>,
    memory: SharedMemory,
    heap: SharedHeap,
    journal: SimulationJournal,
    comms: ServerCommTable,
    ranks: Vec<ServerRank>,
    /// By the index of its actor.
    threads: Vec<Option<RankThread>>,
    crowded_hosts: Vec<bool>,
    /// By host.
    guests: Vec<u32>,
    orders: Vec<KeptOrder>,
    alarms: AlarmQueue,
    checkpoints: CheckpointTimer,
    /// The rank that has the turn, other than for an order.
    running: Option<WorldRank>,
    /// What the threads that are in `MPI_Finalize` wait for.
    finalizing: Vec<rankscope_engine::EngineRequest>,
    /// How many ranks have finalized and exited, and the first failure among them.
    retired: usize,
    status: ExitStatus,
    /// The seconds that all polls were charged.
    polled: f64,
}

/// One thread of one rank.
#[derive(Clone, Copy)]
struct RankThread {
    rank: WorldRank,
    thread: u32,
    actor: Actor,
}

#[derive(Default)]
struct ServerRank {
    /// Its commands, of which those before `next` are done.
    queue: Vec<u64>,
    next: usize,
    /// How many words of the mailbox are in the queue already.
    overheard: usize,
    /// It has done something since the last checkpoint.
    has_changed: bool,
    /// Its alarm has gone off, and it is to have the turn.
    has_alarm_turn: bool,
    /// The thread whose commands these are.
    current_thread: u32,
    /// The current thread's actor is waiting in the engine.
    is_held_up: bool,
    /// What it is to read at its next turn.
    notices: Vec<u64>,
    threads: Vec<ServerThread>,
    /// By the rank's own numbers.
    seats: Vec<CommMember>,
    operations: Vec<Option<ServerRequest>>,
    /// How many receives it has freed whose end it has not been told.
    freed: usize,
    has_finalized: bool,
    /// Its process has ended, although its last commands may still be in the queue.
    exit: Option<ExitStatus>,
    has_retired: bool,
}

struct ServerThread {
    actor: Actor,
    /// Its number in the run, from its first call to its end.
    timeline: Option<u32>,
    stop: Option<StopReason>,
    /// The request that the engine ends the stop with, if it is none of the rank's.
    signal: Option<rankscope_engine::EngineRequest>,
    /// How many tests and probes in a row have failed.
    failures: [u64; 2],
    /// The last stop, if it was a poll that failed.
    failed_poll: Option<StopReason>,
}

#[derive(Clone, Copy, PartialEq)]
enum DrainMode {
    Whole,
    /// The rank has the turn, so only commands that need no turn and get no answer are carried out.
    WhileRunning,
}

/// What has become of a command.
#[derive(PartialEq)]
enum CommandResult {
    Done,
    /// Its actor must wait before the next.
    Waits,
    /// It is to be carried out when the engine has caught up with its actor.
    Early,
}

impl<'a> SimulationServer<'a> {
    pub fn new(machine: &'a Machine, processes: RankProcesses<'a>, writer: RunWriter) -> Result<Self, Error> {
        let (size, memory, mut heap) = (machine.hosts.len() as u32, processes.memory, SharedHeap::new());
        rank_settings(machine).publish(memory, &mut heap, WorldRank(size)).ok_or(Error::OutOfMemory)?;
        let mut guests = vec![0; machine.platform.hosts().len()];
        machine.hosts.iter().for_each(|host| guests[host.index()] += 1);
        Ok(Self {
            machine,
            engine: Engine::new(machine),
            processes,
            memory,
            heap,
            journal: SimulationJournal::new(writer, size),
            comms: ServerCommTable::default(),
            ranks: (0..size).map(|_| ServerRank::default()).collect(),
            threads: Vec::new(),
            crowded_hosts: machine.varying_paces(),
            guests,
            orders: Vec::new(),
            alarms: AlarmQueue::new(size),
            checkpoints: CheckpointTimer::new(),
            running: None,
            finalizing: Vec::new(),
            retired: 0,
            status: ExitStatus::default(),
            polled: 0.0,
        })
    }

    pub fn run(&mut self) -> SimulationEnd {
        match self.start().and_then(|()| self.serve()) {
            Ok(()) => SimulationEnd::Finished { status: self.status },
            Err(MainLoopExit(end)) => *end,
        }
    }

    fn all_ranks(&self) -> impl Iterator<Item = WorldRank> + use<> {
        (0..self.ranks.len() as u32).map(WorldRank)
    }

    /// Brings each rank to its `MPI_Init`, and only then lets any go on.
    fn start(&mut self) -> Result<(), MainLoopExit> {
        let mut has_any_spoken = false;
        for rank in self.all_ranks() {
            self.attend(None)?;
            let exit = self.processes.start(rank)?;
            self.collect(rank, exit);
            has_any_spoken |= !self.ranks[rank.index()].queue.is_empty();
            match exit {
                Some(status) if !status.success() && !has_any_spoken => {
                    return Err(SimulationEnd::NoMpi { status }.into());
                }
                Some(status) if !status.success() => return Err(SimulationEnd::Died { rank, status }.into()),
                // A checkpoint then finds the rank in `MPI_Init`.
                _ => _ = self.drain(rank, DrainMode::WhileRunning)?,
            }
        }
        if !has_any_spoken {
            return Err(SimulationEnd::NoMpi { status: self.status }.into());
        }
        self.all_ranks().try_for_each(|rank| self.proceed(rank))
    }

    fn serve(&mut self) -> Result<(), MainLoopExit> {
        while self.retired < self.ranks.len() {
            self.processes.wanting_turn().into_iter().try_for_each(|rank| self.proceed(rank))?;
            let next_alarm = self.alarms.next().map(|(time, _)| time);
            let Some(actor) = self.engine.advance_until(next_alarm).map_err(|error| self.explain(error))?
            else {
                if self.retired < self.ranks.len() && !self.sound_alarm()? {
                    self.await_threads()?;
                }
                continue;
            };
            self.alarms.last_progress = self.engine.now();
            let who = self.threads[actor.index()].expect("the engine returns only our actors");
            let rank = &mut self.ranks[who.rank.index()];
            match rank.threads[who.thread as usize].stop.is_some() {
                true => self.conclude(who)?,
                false => rank.is_held_up = false,
            }
            self.proceed(who.rank)?;
        }
        Ok(())
    }

    /// Takes a rank as far as it can go at this moment.
    fn proceed(&mut self, rank: WorldRank) -> Result<(), MainLoopExit> {
        while !self.ranks[rank.index()].is_held_up && self.drain(rank, DrainMode::Whole)? {
            let (state, now) = (&mut self.ranks[rank.index()], self.engine.now());
            if let Some(status) = state.exit {
                return self.retire(rank, status);
            }
            if state.notices.is_empty() {
                if !state.has_alarm_turn && !self.processes.wants_turn(rank) {
                    break;
                }
                SimulatorNotice::Turn { now: now.0 }.put(&mut state.notices);
            }
            self.have_orders_obeyed()?;
            let state = &mut self.ranks[rank.index()];
            self.memory.post(&state.notices);
            state.notices.clear();
            state.has_alarm_turn = false;
            self.alarms.set(rank, None);
            self.processes.progress.now = now;
            self.attend(None)?;
            self.give_turn(rank)?;
        }
        Ok(())
    }

    #[inline]
    fn give_turn(&mut self, rank: WorldRank) -> Result<(), MainLoopExit> {
        self.running = Some(rank);
        self.processes.notify(rank);
        loop {
            match self.processes.listen(rank)? {
                TurnState::Running => self.attend(Some(rank))?,
                TurnState::Over { exit } => {
                    self.running = None;
                    self.collect(rank, exit);
                    return Ok(());
                }
            }
        }
    }

    /// Does what is due with the passing of real time, and heeds a signal to end.
    #[inline]
    fn attend(&mut self, running: Option<WorldRank>) -> Result<(), MainLoopExit> {
        self.processes.attend()?;
        if std::mem::take(&mut self.processes.has_ticked) { self.checkpoint(running) } else { Ok(()) }
    }

    fn collect(&mut self, rank: WorldRank, exit: Option<ExitStatus>) {
        let state = &mut self.ranks[rank.index()];
        self.memory.collect(std::mem::take(&mut state.overheard), &mut state.queue);
        // One that was killed in its sleep has left its notices in the mailbox.
        if exit.is_some() && self.memory.slot(rank).wake_signal.is_notified() {
            state.queue.clear();
        }
        state.exit = exit;
    }

    /// Carries out a rank's commands. Returns whether none is left.
    fn drain(&mut self, rank: WorldRank, mode: DrainMode) -> Result<bool, MainLoopExit> {
        let mut queue = std::mem::take(&mut self.ranks[rank.index()].queue);
        let mut rest = &queue[self.ranks[rank.index()].next..];
        let (mut who, mut step) = (self.who(rank)?, CommandResult::Done);
        while step == CommandResult::Done && !rest.is_empty() {
            let before = rest;
            step = match RankCommand::take(&mut rest).ok_or(Error::Garbled(rank))? {
                RankCommand::Thread { number } => {
                    self.ranks[rank.index()].current_thread = number;
                    who = self.who(rank)?;
                    CommandResult::Done
                }
                RankCommand::Stop { .. } | RankCommand::Access { .. } | RankCommand::Abort { .. }
                    if mode == DrainMode::WhileRunning =>
                {
                    rest = before;
                    break;
                }
                command => self.carry_out(who, command)?,
            };
            if step == CommandResult::Early {
                rest = before;
            }
        }
        let state = &mut self.ranks[rank.index()];
        (state.next, state.is_held_up) = (queue.len() - rest.len(), step != CommandResult::Done);
        state.has_changed = true;
        if rest.is_empty() {
            queue.clear();
            state.next = 0;
        }
        state.queue = queue;
        Ok(step == CommandResult::Done)
    }

    /// The rank's current_thread, which gets its actor when it first speaks.
    #[inline]
    fn who(&mut self, rank: WorldRank) -> Result<RankThread, Error> {
        let state = &mut self.ranks[rank.index()];
        while state.threads.len() <= state.current_thread as usize {
            if state.current_thread >= MOST_NUMBERS {
                return Err(Error::Garbled(rank));
            }
            let (actor, thread) = (self.engine.actor(rank), state.threads.len() as u32);
            state.threads.push(ServerThread {
                actor,
                timeline: None,
                stop: None,
                signal: None,
                failures: [0; 2],
                failed_poll: None,
            });
            self.threads.resize(actor.index() + 1, None);
            self.threads[actor.index()] = Some(RankThread { rank, thread, actor });
        }
        Ok(RankThread {
            rank,
            thread: state.current_thread,
            actor: state.threads[state.current_thread as usize].actor,
        })
    }

    #[inline]
    fn at(&self, who: RankThread) -> ThreadMoment {
        let thread = self.ranks[who.rank.index()].threads[who.thread as usize].timeline.unwrap_or(0);
        ThreadMoment { rank: who.rank, thread, time: self.engine.clock(who.actor).nanos() }
    }

    fn end_thread(&mut self, rank: WorldRank, number: u32) -> std::io::Result<()> {
        let Some(thread) = self.ranks[rank.index()].threads.get_mut(number as usize) else { return Ok(()) };
        let time = self.engine.clock(thread.actor).nanos();
        thread
            .timeline
            .take()
            .map_or(Ok(()), |thread| self.journal.end_thread(ThreadMoment { rank, thread, time }))
    }

    #[inline]
    fn carry_out(&mut self, who: RankThread, command: RankCommand) -> Result<CommandResult, MainLoopExit> {
        let mut at = self.at(who);
        if matches!(
            command,
            RankCommand::Enter { .. } | RankCommand::Mark { .. } | RankCommand::Record { .. }
        ) {
            let timeline = &mut self.ranks[who.rank.index()].threads[who.thread as usize].timeline;
            at.thread = *timeline.get_or_insert_with(|| self.journal.begin_thread(who.rank, at.time));
        }
        match command {
            RankCommand::EndThread { number } => self.end_thread(who.rank, number)?,
            RankCommand::Describe { definition } => self.journal.define(who.rank, definition)?,
            RankCommand::Enter { site } => self.journal.enter(at, site),
            RankCommand::Leave => {
                self.processes.progress.calls += 1;
                self.journal.leave(at)?;
            }
            RankCommand::Compute { time } => {
                self.forgive_polls(who, Picos(time));
                return Ok(CommandResult::unless(self.engine.compute(who.actor, Picos(time))));
            }
            RankCommand::Sleep { time } => {
                self.forgive_polls(who, Picos(time));
                self.journal.sleep(at, Picos(time).nanos());
                self.engine.delay(who.actor, Picos(time));
            }
            RankCommand::Define { comm, key, me, local, remote, is_window } => {
                self.define(who.rank, comm, (key, is_window), me, local, remote)?;
            }
            RankCommand::Release { contribution_list } => self.comms.release(self.memory, contribution_list),
            RankCommand::Record { is_on, site } => self.journal.switch(at, is_on, site)?,
            RankCommand::Mark { number, value } => self.journal.mark(at, number, value)?,
            RankCommand::Remark { text } => self.journal.remark(text)?,
            RankCommand::Abort { .. } | RankCommand::Stop { stop: StopReason::Finalize }
                if !self.engine.catch_up(who.actor) =>
            {
                return Ok(CommandResult::Early);
            }
            RankCommand::Stop { stop } => self.stop(who, stop)?,
            RankCommand::SetAlarm { alarm } => self.alarms.set(who.rank, Some(alarm)),
            RankCommand::Pause => {}
            RankCommand::Abort { status, why } => {
                return Err(SimulationEnd::Aborted { rank: who.rank, status, why }.into());
            }
            operation => return self.operate(who, operation),
        }
        Ok(CommandResult::Done)
    }

    /// Deals with a rank whose process has ended and whose commands are done.
    fn retire(&mut self, rank: WorldRank, status: ExitStatus) -> Result<(), MainLoopExit> {
        let who = self.who(rank)?;
        let state = &mut self.ranks[rank.index()];
        if !state.has_finalized {
            // The others live until the simulated moment of its death.
            let is_stopped = state.threads[who.thread as usize].stop.is_some();
            state.is_held_up = !is_stopped && !self.engine.catch_up(who.actor);
            return if state.is_held_up { Ok(()) } else { Err(SimulationEnd::Died { rank, status }.into()) };
        }
        self.retired += usize::from(!std::mem::replace(&mut state.has_retired, true));
        if self.status.success() {
            self.status = status;
        }
        Ok(())
    }

    /// Ends the processes that are left, and the run.
    pub fn finish(mut self) -> Result<SimulationProgress, Error> {
        // The simulation is over, whatever comes of the last commands.
        let _ = self.running.map(|rank| self.overhear(rank));
        let now = self.engine.now();
        for rank in self.all_ranks() {
            let (open_calls, time) = (self.open_calls(rank), self.latest_clock(rank).nanos());
            self.journal.close(ThreadMoment { rank, thread: 0, time })?;
            if !self.ranks[rank.index()].has_finalized {
                self.journal.writer.died(rank, time, open_calls);
            }
        }
        let share = self.polled / (now.seconds() * self.ranks.len() as f64);
        if share > 0.1 && self.machine.settings.test.max(self.machine.settings.iprobe) > REAL_POLL {
            self.journal.remark(format!(
                "polls were charged {:.0}% of all time, at more than a real MPI takes for each; \
                 check smpi/test and smpi/iprobe",
                100.0 * share.min(1.0)
            ))?;
        }
        let progress = SimulationProgress { now, ..self.processes.progress };
        drop(self.processes);
        self.journal.writer.network(&self.engine.profile())?;
        self.journal.writer.finish()?;
        Ok(progress)
    }
}

impl CommandResult {
    #[inline]
    fn unless(goes_on: bool) -> Self {
        if goes_on { Self::Done } else { Self::Waits }
    }
}

fn rank_settings(machine @ Machine { settings, .. }: &Machine) -> protocol::RankSettings {
    protocol::RankSettings {
        measures_computation: settings.simulates_computation,
        real_speed: Some(machine.reference_speed()),
        cpu_threshold: settings.cpu_threshold.seconds(),
        clock_cost: settings.wtime.0,
        grows_injected_times: settings.grows_injected_times,
        detached_below: settings.detached_below,
        sharing: match settings.shared_malloc {
            SharedMalloc::Global => SharedMallocMode::Global,
            SharedMalloc::Local => SharedMallocMode::Local,
            SharedMalloc::No => SharedMallocMode::Nothing,
        },
        shared_block: settings.shared_block,
        share_from: settings.share_from,
    }
}
