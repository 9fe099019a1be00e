//! The main loop: it carries out each rank's commands as far as the engine lets it, and gives a rank the turn
//! when it has an answer for it.
//!
//! A rank has one queue for all its threads, so that its numbers for requests and communicators keep their
//! meaning. Each thread is an actor. A command that takes time holds the queue up; a stop holds up only its thread.

mod checkpoints;
mod comms;
mod operations;
mod orders;
mod pacing;
mod standstill;
mod stops;

use std::process::ExitStatus;

use rankscope_engine::{Actor, Engine, Machine, Picos, SharedMalloc};
use rankscope_format::{RunWriter, WorldRank};
use rankscope_link::heap::Heap;
use rankscope_link::memory::Memory;
use rankscope_link::protocol::{self, Command, Notice, Sharing, Stop, Words};

use self::checkpoints::CheckpointTimer;
use self::comms::{Comms, Seat};
use self::operations::Operation;
use self::orders::KeptOrder;
use self::pacing::AlarmQueue;
use crate::journal::{At, Journal};
use crate::processes::{Processes, TurnState};
use crate::{End, Error, Halt, Progress};

/// More threads or pending requests than this in one rank are taken for damage.
const MOST_NUMBERS: u32 = 1 << 26;
/// The most that a failed poll takes in a real MPI.
const REAL_POLL: Picos = Picos(5_000_000);

pub struct Server<'a> {
    machine: &'a Machine,
    engine: Engine,
    processes: Processes<'a>,
    memory: Memory,
    heap: Heap,
    journal: Journal,
    comms: Comms,
    ranks: Vec<Rank>,
    /// By the index of its actor.
    threads: Vec<Option<Who>>,
    crowded_hosts: Vec<bool>,
    /// By host.
    guests: Vec<u32>,
    orders: Vec<KeptOrder>,
    alarms: AlarmQueue,
    checkpoints: CheckpointTimer,
    /// The rank that has the turn, other than for an order.
    running: Option<WorldRank>,
    /// What the threads that are in `MPI_Finalize` wait for.
    finalizing: Vec<rankscope_engine::Request>,
    /// How many ranks have finalized and exited, and the first failure among them.
    retired: usize,
    status: ExitStatus,
    /// The seconds that all polls were charged.
    polled: f64,
}

/// One thread of one rank.
#[derive(Clone, Copy)]
struct Who {
    rank: WorldRank,
    thread: u32,
    actor: Actor,
}

#[derive(Default)]
struct Rank {
    /// Its commands, of which those before `next` are done.
    queue: Vec<u64>,
    next: usize,
    /// How many words of the mailbox are in the queue already.
    overheard: usize,
    /// It has done something since the last checkpoint.
    has_changed: bool,
    /// Its alarm has gone off, and it is to have the turn.
    is_roused: bool,
    /// The thread whose commands these are.
    speaker: u32,
    /// The speaker's actor is waiting in the engine.
    is_held_up: bool,
    /// What it is to read at its next turn.
    notices: Vec<u64>,
    threads: Vec<Thread>,
    /// By the rank's own numbers.
    seats: Vec<Seat>,
    operations: Vec<Option<Operation>>,
    /// How many receives it has freed whose end it has not been told.
    freed: usize,
    has_finalized: bool,
    /// Its process has ended, although its last commands may still be in the queue.
    exit: Option<ExitStatus>,
    has_retired: bool,
}

struct Thread {
    actor: Actor,
    /// Its number in the run, from its first call to its end.
    timeline: Option<u32>,
    stop: Option<Stop>,
    /// The request that the engine ends the stop with, if it is none of the rank's.
    signal: Option<rankscope_engine::Request>,
    /// How many tests and probes in a row have failed.
    failures: [u64; 2],
    /// The last stop, if it was a poll that failed.
    failed_poll: Option<Stop>,
}

#[derive(Clone, Copy, PartialEq)]
enum DrainMode {
    Whole,
    /// The rank has the turn, so only commands that need no turn and get no answer are carried out.
    WhileRunning,
}

/// What has become of a command.
#[derive(PartialEq)]
enum Step {
    Done,
    /// Its actor must wait before the next.
    Waits,
    /// It is to be carried out when the engine has caught up with its actor.
    Early,
}

impl<'a> Server<'a> {
    pub fn new(machine: &'a Machine, processes: Processes<'a>, writer: RunWriter) -> Result<Self, Error> {
        let (size, memory, mut heap) = (machine.hosts.len() as u32, processes.memory, Heap::new());
        rank_settings(machine).publish(memory, &mut heap, WorldRank(size)).ok_or(Error::OutOfMemory)?;
        let mut guests = vec![0; machine.platform.hosts().len()];
        machine.hosts.iter().for_each(|host| guests[host.index()] += 1);
        Ok(Self {
            machine,
            engine: Engine::new(machine),
            processes,
            memory,
            heap,
            journal: Journal::new(writer, size),
            comms: Comms::default(),
            ranks: (0..size).map(|_| Rank::default()).collect(),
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

    pub fn run(&mut self) -> End {
        match self.start().and_then(|()| self.serve()) {
            Ok(()) => End::Finished { status: self.status },
            Err(Halt(end)) => *end,
        }
    }

    fn all_ranks(&self) -> impl Iterator<Item = WorldRank> + use<> {
        (0..self.ranks.len() as u32).map(WorldRank)
    }

    /// Brings each rank to its `MPI_Init`, and only then lets any go on.
    fn start(&mut self) -> Result<(), Halt> {
        let mut has_any_spoken = false;
        for rank in self.all_ranks() {
            self.attend(None)?;
            let exit = self.processes.start(rank)?;
            self.collect(rank, exit);
            has_any_spoken |= !self.ranks[rank.index()].queue.is_empty();
            match exit {
                Some(status) if !status.success() && !has_any_spoken => {
                    return Err(End::NoMpi { status }.into());
                }
                Some(status) if !status.success() => return Err(End::Died { rank, status }.into()),
                // A checkpoint then finds the rank in `MPI_Init`.
                _ => _ = self.drain(rank, DrainMode::WhileRunning)?,
            }
        }
        if !has_any_spoken {
            return Err(End::NoMpi { status: self.status }.into());
        }
        self.all_ranks().try_for_each(|rank| self.proceed(rank))
    }

    fn serve(&mut self) -> Result<(), Halt> {
        while self.retired < self.ranks.len() {
            self.processes.knocking().into_iter().try_for_each(|rank| self.proceed(rank))?;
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
    fn proceed(&mut self, rank: WorldRank) -> Result<(), Halt> {
        while !self.ranks[rank.index()].is_held_up && self.drain(rank, DrainMode::Whole)? {
            let (state, now) = (&mut self.ranks[rank.index()], self.engine.now());
            if let Some(status) = state.exit {
                return self.retire(rank, status);
            }
            if state.notices.is_empty() {
                if !state.is_roused && !self.processes.knocks(rank) {
                    break;
                }
                Notice::Turn { now: now.0 }.put(&mut state.notices);
            }
            self.have_orders_obeyed()?;
            let state = &mut self.ranks[rank.index()];
            self.memory.post(&state.notices);
            state.notices.clear();
            state.is_roused = false;
            self.alarms.set(rank, None);
            self.processes.progress.now = now;
            self.attend(None)?;
            self.give_turn(rank)?;
        }
        Ok(())
    }

    #[inline]
    fn give_turn(&mut self, rank: WorldRank) -> Result<(), Halt> {
        self.running = Some(rank);
        self.processes.ring(rank);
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
    fn attend(&mut self, running: Option<WorldRank>) -> Result<(), Halt> {
        self.processes.attend()?;
        if std::mem::take(&mut self.processes.has_ticked) { self.checkpoint(running) } else { Ok(()) }
    }

    fn collect(&mut self, rank: WorldRank, exit: Option<ExitStatus>) {
        let state = &mut self.ranks[rank.index()];
        self.memory.collect(std::mem::take(&mut state.overheard), &mut state.queue);
        // One that was killed in its sleep has left its notices in the mailbox.
        if exit.is_some() && self.memory.slot(rank).bell.is_rung() {
            state.queue.clear();
        }
        state.exit = exit;
    }

    /// Carries out a rank's commands. Returns whether none is left.
    fn drain(&mut self, rank: WorldRank, mode: DrainMode) -> Result<bool, Halt> {
        let mut queue = std::mem::take(&mut self.ranks[rank.index()].queue);
        let mut rest = &queue[self.ranks[rank.index()].next..];
        let (mut who, mut step) = (self.who(rank)?, Step::Done);
        while step == Step::Done && !rest.is_empty() {
            let before = rest;
            step = match Command::take(&mut rest).ok_or(Error::Garbled(rank))? {
                Command::Thread { number } => {
                    self.ranks[rank.index()].speaker = number;
                    who = self.who(rank)?;
                    Step::Done
                }
                Command::Stop { .. } | Command::Access { .. } | Command::Abort { .. }
                    if mode == DrainMode::WhileRunning =>
                {
                    rest = before;
                    break;
                }
                command => self.carry_out(who, command)?,
            };
            if step == Step::Early {
                rest = before;
            }
        }
        let state = &mut self.ranks[rank.index()];
        (state.next, state.is_held_up) = (queue.len() - rest.len(), step != Step::Done);
        state.has_changed = true;
        if rest.is_empty() {
            queue.clear();
            state.next = 0;
        }
        state.queue = queue;
        Ok(step == Step::Done)
    }

    /// The rank's speaker, which gets its actor when it first speaks.
    #[inline]
    fn who(&mut self, rank: WorldRank) -> Result<Who, Error> {
        let state = &mut self.ranks[rank.index()];
        while state.threads.len() <= state.speaker as usize {
            if state.speaker >= MOST_NUMBERS {
                return Err(Error::Garbled(rank));
            }
            let (actor, thread) = (self.engine.actor(rank), state.threads.len() as u32);
            state.threads.push(Thread {
                actor,
                timeline: None,
                stop: None,
                signal: None,
                failures: [0; 2],
                failed_poll: None,
            });
            self.threads.resize(actor.index() + 1, None);
            self.threads[actor.index()] = Some(Who { rank, thread, actor });
        }
        Ok(Who { rank, thread: state.speaker, actor: state.threads[state.speaker as usize].actor })
    }

    #[inline]
    fn at(&self, who: Who) -> At {
        let thread = self.ranks[who.rank.index()].threads[who.thread as usize].timeline.unwrap_or(0);
        At { rank: who.rank, thread, time: self.engine.clock(who.actor).nanos() }
    }

    fn end_thread(&mut self, rank: WorldRank, number: u32) -> std::io::Result<()> {
        let Some(thread) = self.ranks[rank.index()].threads.get_mut(number as usize) else { return Ok(()) };
        let time = self.engine.clock(thread.actor).nanos();
        thread.timeline.take().map_or(Ok(()), |thread| self.journal.end_thread(At { rank, thread, time }))
    }

    #[inline]
    fn carry_out(&mut self, who: Who, command: Command) -> Result<Step, Halt> {
        let mut at = self.at(who);
        if matches!(command, Command::Enter { .. } | Command::Mark { .. } | Command::Record { .. }) {
            let timeline = &mut self.ranks[who.rank.index()].threads[who.thread as usize].timeline;
            at.thread = *timeline.get_or_insert_with(|| self.journal.begin_thread(who.rank, at.time));
        }
        match command {
            Command::EndThread { number } => self.end_thread(who.rank, number)?,
            Command::Site { function, module, address } => {
                self.journal.define_site(who.rank, &function, module, address);
            }
            Command::Enter { site } => self.journal.enter(at, site),
            Command::Leave => {
                self.processes.progress.calls += 1;
                self.journal.leave(at)?;
            }
            Command::Compute { time } => {
                self.forgive_polls(who, Picos(time));
                return Ok(Step::unless(self.engine.compute(who.actor, Picos(time))));
            }
            Command::Sleep { time } => {
                self.forgive_polls(who, Picos(time));
                self.engine.delay(who.actor, Picos(time));
            }
            Command::Define { comm, key, me, local, remote, is_window } => {
                self.define(who.rank, comm, (key, is_window), me, local, remote)?;
            }
            Command::Release { roster } => self.comms.release(self.memory, roster),
            Command::Record { is_on, site } => self.journal.switch(at, is_on, site)?,
            Command::Mark { number, value } => self.journal.mark(at, number, value)?,
            Command::Label { label } => _ = self.journal.label(label)?,
            Command::Remark { text } => self.journal.remark(text)?,
            Command::Abort { .. } | Command::Stop { stop: Stop::Finalize }
                if !self.engine.catch_up(who.actor) =>
            {
                return Ok(Step::Early);
            }
            Command::Stop { stop } => self.stop(who, stop)?,
            Command::SetAlarm { alarm } => self.alarms.set(who.rank, Some(alarm)),
            Command::Pause => {}
            Command::Abort { status, why } => return Err(End::Aborted { rank: who.rank, status, why }.into()),
            operation => return self.operate(who, operation),
        }
        Ok(Step::Done)
    }

    /// Deals with a rank whose process has ended and whose commands are done.
    fn retire(&mut self, rank: WorldRank, status: ExitStatus) -> Result<(), Halt> {
        let who = self.who(rank)?;
        let state = &mut self.ranks[rank.index()];
        if !state.has_finalized {
            // The others live until the simulated moment of its death.
            let is_stopped = state.threads[who.thread as usize].stop.is_some();
            state.is_held_up = !is_stopped && !self.engine.catch_up(who.actor);
            return if state.is_held_up { Ok(()) } else { Err(End::Died { rank, status }.into()) };
        }
        self.retired += usize::from(!std::mem::replace(&mut state.has_retired, true));
        if self.status.success() {
            self.status = status;
        }
        Ok(())
    }

    /// Ends the processes that are left, and the run.
    pub fn finish(mut self) -> Result<Progress, Error> {
        // The simulation is over, whatever comes of the last commands.
        let _ = self.running.map(|rank| self.overhear(rank));
        let now = self.engine.now();
        for rank in self.all_ranks() {
            let (open_calls, time) = (self.open_calls(rank), self.latest_clock(rank).nanos());
            self.journal.close(At { rank, thread: 0, time })?;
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
        let progress = Progress { now, ..self.processes.progress };
        drop(self.processes);
        self.journal.writer.network(&self.engine.profile())?;
        self.journal.writer.finish()?;
        Ok(progress)
    }
}

impl Step {
    #[inline]
    fn unless(goes_on: bool) -> Self {
        if goes_on { Self::Done } else { Self::Waits }
    }
}

fn rank_settings(machine @ Machine { settings, .. }: &Machine) -> protocol::Settings {
    protocol::Settings {
        measures_computation: settings.simulates_computation,
        real_speed: Some(machine.reference_speed()),
        cpu_threshold: settings.cpu_threshold.seconds(),
        clock_cost: settings.wtime.0,
        grows_injected_times: settings.grows_injected_times,
        detached_below: settings.detached_below,
        sharing: match settings.shared_malloc {
            SharedMalloc::Global => Sharing::Global,
            SharedMalloc::Local => Sharing::Local,
            SharedMalloc::No => Sharing::Nothing,
        },
        shared_block: settings.shared_block,
        share_from: settings.share_from,
    }
}
