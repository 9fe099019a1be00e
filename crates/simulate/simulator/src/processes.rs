//! The ranks' processes: starting them, passing the turn, and making sure that none outlives the simulation.

use std::fs::{self, File};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use nix::sched::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use nix::sys::prctl;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rankscope_engine::Picos;
use rankscope_format::WorldRank;
use rankscope_sim_protocol::memory::{
    PATH_VARIABLE, PROGRAM_VARIABLE, RANK_VARIABLES, SIZE_VARIABLES, SharedMemory,
};
use rankscope_sim_protocol::protocol::{self, WordCodec};

use crate::alarms::SignalAlarms;
use crate::{Error, MainLoopExit, SimulationEnd, SimulationJob, SimulationProgress, limits};

/// Under a launcher, ranks write to a terminal or a pipe. In a file, these would hold their output back, and lose it
/// when they are killed.
const UNBUFFERED: [(&str, &str); 2] = [("GFORTRAN_UNBUFFERED_PRECONNECTED", "y"), ("PYTHONUNBUFFERED", "1")];

#[derive(Clone, Copy)]
enum ProcessState {
    Unstarted,
    Alive(Pid),
    Ended(ExitStatus),
}

pub enum TurnState {
    Running,
    /// The rank has given the turn back, or else has ended.
    Over {
        exit: Option<ExitStatus>,
    },
}

pub struct RankProcesses<'a> {
    pub memory: SharedMemory,
    /// What the user is told at each tick.
    pub progress: SimulationProgress,
    /// Set at each tick, for the server to clear.
    pub has_ticked: bool,
    job: &'a SimulationJob<'a>,
    report: &'a mut dyn FnMut(SimulationProgress),
    _file: File,
    path: PathBuf,
    alarms: SignalAlarms,
    states: Vec<ProcessState>,
    /// Children that this process had before, such as a shell's `>(tee log)`.
    strangers: Vec<Pid>,
    cores: Option<CpuSet>,
}

impl<'a> RankProcesses<'a> {
    pub fn new(job: &'a SimulationJob, report: &'a mut dyn FnMut(SimulationProgress)) -> Result<Self, Error> {
        let ranks = job.ranks();
        let (memory, file, path) =
            SharedMemory::create(ranks, limits::shared_size()?).map_err(Error::System)?;
        prctl::set_child_subreaper(true).map_err(|error| Error::System(error.into()))?;
        Ok(Self {
            memory,
            progress: SimulationProgress { started: 0, now: Picos::ZERO, calls: 0 },
            has_ticked: false,
            job,
            report,
            _file: file,
            path,
            alarms: SignalAlarms::new(&memory.header().wake_signal).map_err(Error::System)?,
            states: vec![ProcessState::Unstarted; ranks as usize],
            strangers: children(),
            cores: keep_to_one_core(),
        })
    }

    /// Runs a rank until it first gives the turn back, or ends. Ranks start in their order.
    pub fn start(&mut self, rank: WorldRank) -> Result<Option<ExitStatus>, MainLoopExit> {
        self.progress.started = rank.0;
        let ended = match self.states[rank.index()] {
            ProcessState::Unstarted if rank.0 == 0 && self.job.programs.len() == 1 => self.start_first(),
            ProcessState::Unstarted => self.spawn(rank).and_then(|()| self.await_turn(rank)),
            ProcessState::Alive(_) | ProcessState::Ended(_) => self.give_turn(rank),
        };
        self.progress.started += 1;
        ended
    }

    /// The first process forks all ranks and exits. If it cannot, it is rank 0, and the others are spawned.
    fn start_first(&mut self) -> Result<Option<ExitStatus>, MainLoopExit> {
        let first = WorldRank(0);
        self.memory.header().wants_fork_server.store(1, Relaxed);
        self.spawn(first)?;
        let ended = self.await_turn(first)?;
        self.memory.header().wants_fork_server.store(0, Relaxed);
        let memory = self.memory;
        let forked = (0..self.job.ranks()).map(|rank| memory.slot(WorldRank(rank)).launched.load(Acquire));
        let forked: Vec<_> = forked.take_while(|&pid| pid != 0).collect();
        let Some(status) = ended.filter(|_| !forked.is_empty()) else { return Ok(ended) };
        for (state, &pid) in self.states.iter_mut().zip(&forked) {
            *state = ProcessState::Alive(Pid::from_raw(pid as i32));
        }
        if forked.len() < self.states.len() {
            let mut words = Vec::new();
            self.memory.collect(0, &mut words);
            return Err(Error::Limit(match protocol::RankCommand::take(&mut words.as_slice()) {
                Some(protocol::RankCommand::Abort { why, .. }) => why,
                _ => format!("the process that starts the ranks ended after {} ({status})", forked.len()),
            })
            .into());
        }
        self.give_turn(first)
    }

    fn spawn(&mut self, rank: WorldRank) -> Result<(), MainLoopExit> {
        let number = self.job.programs.partition_point(|program| program.first_rank <= rank) - 1;
        let words = self.job.programs[number].command;
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .env(PROGRAM_VARIABLE, number.to_string())
            .envs(self.job.environment.iter().map(|(name, value)| (name, value)))
            .envs(UNBUFFERED.into_iter().filter(|(name, _)| std::env::var_os(name).is_none()))
            .env(PATH_VARIABLE, &self.path)
            .envs(RANK_VARIABLES.map(|name| (name, rank.to_string())))
            .envs(SIZE_VARIABLES.map(|name| (name, self.job.ranks().to_string())));
        if rank.0 != 0 {
            command.stdin(Stdio::null());
        }
        // SAFETY: the closure makes one system call.
        unsafe { command.pre_exec(|| Ok(prctl::set_pdeathsig(Signal::SIGKILL)?)) };
        let pid = command.spawn().map_err(Error::Start)?.id();
        self.states[rank.index()] = ProcessState::Alive(Pid::from_raw(pid as i32));
        Ok(())
    }

    /// Lets a rank read the mailbox and run. If it ends instead of giving the turn back, this tells how.
    pub fn give_turn(&mut self, rank: WorldRank) -> Result<Option<ExitStatus>, MainLoopExit> {
        self.notify(rank);
        self.await_turn(rank)
    }

    fn await_turn(&mut self, rank: WorldRank) -> Result<Option<ExitStatus>, MainLoopExit> {
        loop {
            if let TurnState::Over { exit } = self.listen(rank)? {
                return Ok(exit);
            }
        }
    }

    /// The first half of [`Self::give_turn`], which [`Self::listen`] completes.
    #[inline]
    pub fn notify(&mut self, rank: WorldRank) {
        self.memory.header().is_mail_read.store(0, Relaxed);
        if let ProcessState::Ended(_) = self.states[rank.index()] {
            self.memory.collect(0, &mut Vec::new());
            self.memory.header().wake_signal.notify();
        } else {
            self.memory.slot(rank).wake_signal.notify();
        }
    }

    /// Waits for the rank that has the turn, for a tick at most.
    #[inline]
    pub fn listen(&mut self, rank: WorldRank) -> Result<TurnState, MainLoopExit> {
        let header = self.memory.header();
        header.wake_signal.wait(None);
        if header.is_returned.swap(0, AcqRel) != 0 {
            return Ok(TurnState::Over { exit: None });
        }
        let exit = self.ending(rank);
        self.attend()?;
        Ok(if exit.is_some() { TurnState::Over { exit } } else { TurnState::Running })
    }

    /// Whether what is in the mailbox comes from the rank that has the turn.
    pub fn has_read_mail(&self) -> bool {
        self.memory.header().is_mail_read.load(Acquire) != 0
    }

    /// How a rank has ended, if it has. Waiting for any child at all would take time for each that there is.
    pub fn ending(&mut self, rank: WorldRank) -> Option<ExitStatus> {
        let state = &mut self.states[rank.index()];
        if let ProcessState::Alive(pid) = *state {
            *state = ProcessState::Ended(reap(pid, libc::WNOHANG)?);
        }
        if let ProcessState::Ended(status) = *state { Some(status) } else { None }
    }

    /// Reports progress when that is due, and heeds a signal to end.
    #[inline]
    pub fn attend(&mut self) -> Result<(), MainLoopExit> {
        if self.alarms.take_tick() {
            self.has_ticked = true;
            (self.report)(self.progress);
        }
        self.alarms.interruption().map_or(Ok(()), |signal| Err(SimulationEnd::Interrupted { signal }.into()))
    }

    /// Sleeps for a tick at most.
    pub fn doze(&self) {
        self.memory.header().wake_signal.wait(None);
    }

    /// The ranks in which a thread wants the turn.
    #[inline]
    pub fn wanting_turn(&self) -> Vec<WorldRank> {
        let any = &self.memory.header().has_turn_request;
        if any.load(Relaxed) == 0 || any.swap(0, AcqRel) == 0 {
            return Vec::new();
        }
        (0..self.job.ranks()).map(WorldRank).filter(|&rank| self.wants_turn(rank)).collect()
    }

    #[inline]
    pub fn wants_turn(&self, rank: WorldRank) -> bool {
        self.memory.slot(rank).wants_turn.load(Acquire) != 0
    }

    /// For each thread of a rank, whether it runs or will wake by itself.
    pub fn activity(&self, rank: WorldRank) -> Vec<bool> {
        let tasks = fs::read_dir(format!("/proc/{}/task", self.memory.slot(rank).joined.load(Relaxed)));
        let is_active = |task: fs::DirEntry| {
            let read = |name| fs::read_to_string(task.path().join(name)).unwrap_or_default();
            let runs = read("stat").rsplit_once(") ").is_some_and(|(_, state)| state.starts_with(['R', 'D']));
            runs || read("wchan").contains("nanosleep")
        };
        tasks.into_iter().flatten().flatten().map(is_active).collect()
    }
}

impl Drop for RankProcesses<'_> {
    /// If any rank is left, this kills it and all that the ranks have started, which this process inherits.
    fn drop(&mut self) {
        let alive =
            |state: &ProcessState| if let ProcessState::Alive(pid) = *state { Some(pid) } else { None };
        let mut doomed: Vec<_> = self.states.iter().filter_map(alive).collect();
        while !doomed.is_empty() {
            doomed.iter().for_each(|&pid| _ = kill(pid, Signal::SIGKILL));
            doomed.iter().for_each(|&pid| _ = reap(pid, 0));
            doomed = children();
            doomed.retain(|pid| !self.strangers.contains(pid) && kill(*pid, None).is_ok());
        }
        let _ = prctl::set_child_subreaper(false);
        self.cores.iter().for_each(|cores| _ = sched_setaffinity(Pid::from_raw(0), cores));
    }
}

/// Only one process runs at a time, and passing the turn to another core costs several times as much. It also
/// makes OpenMP and BLAS libraries start one thread, which is what a rank's simulated core can run.
/// Returns the cores that the process had.
fn keep_to_one_core() -> Option<CpuSet> {
    let (me, mut one) = (Pid::from_raw(0), CpuSet::new());
    let before = sched_getaffinity(me).ok()?;
    one.set(sched_getcpu().ok()?).ok()?;
    sched_setaffinity(me, &one).ok().map(|()| before)
}

fn reap(pid: Pid, flags: i32) -> Option<ExitStatus> {
    let mut status = 0;
    // SAFETY: it writes to `status` alone.
    let found = unsafe { libc::waitpid(pid.as_raw(), &mut status, flags) };
    (found > 0).then(|| ExitStatus::from_raw(status))
}

fn children() -> Vec<Pid> {
    let tasks = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let lists: String =
        tasks.filter_map(|task| fs::read_to_string(task.path().join("children")).ok()).collect();
    lists.split_whitespace().filter_map(|pid| pid.parse().ok()).map(Pid::from_raw).collect()
}
