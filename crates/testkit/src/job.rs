//! Launches an MPI job, bare or recorded, in a temporary folder.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::cores::Cores;
use crate::mpi::Mpi;
use crate::paths::{private_cache, rankscope, rankscope_binary};
use crate::process::{ChildProcess, Output, TIMEOUT, wait_until};
use crate::program::Program;
use crate::report::Report;

/// The name of a job's run inside its folder.
const RUN: &str = "run";

/// A job to launch. It can be launched more than once.
#[derive(Clone)]
pub struct Job {
    mpi: Mpi,
    ranks: usize,
    command: Vec<OsString>,
    launcher_options: Vec<OsString>,
    run_options: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
    inside: bool,
    alone: bool,
    may_share: bool,
    timeout: Duration,
}

impl Job {
    /// A program of `tests/programs/list.txt`, with the ranks and arguments listed there.
    pub fn new(mpi: Mpi, name: &str) -> Job {
        let program = Program::named(name);
        Job::of(mpi, program.ranks, program.build(mpi)).args(program.arguments)
    }

    /// Any executable.
    pub fn of(mpi: Mpi, ranks: usize, executable: impl AsRef<OsStr>) -> Job {
        Job {
            mpi,
            ranks,
            command: vec![executable.as_ref().into()],
            launcher_options: Vec::new(),
            run_options: Vec::new(),
            environment: mpi
                .environment()
                .into_iter()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            inside: false,
            alone: false,
            may_share: false,
            timeout: TIMEOUT,
        }
    }

    pub fn ranks(self, ranks: usize) -> Job {
        Job { ranks, ..self }
    }

    /// Adds arguments for the program.
    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Job {
        self.command.extend(owned(arguments));
        self
    }

    /// Puts a command, such as `env A=1`, between the launcher and the program.
    pub fn behind(mut self, wrapper: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Job {
        self.command.splice(..0, owned(wrapper));
        self
    }

    /// Adds options for `mpirun`.
    pub fn launcher_options(mut self, options: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Job {
        self.launcher_options.extend(owned(options));
        self
    }

    /// Adds options for `rankscope run` or `rankscope simulate`.
    pub fn run_options(mut self, options: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Job {
        self.run_options.extend(owned(options));
        self
    }

    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Job {
        self.environment.push((name.as_ref().into(), value.as_ref().into()));
        self
    }

    /// Records as `mpirun rankscope run -- program`, rather than around the launcher.
    pub fn inside_launcher(self) -> Job {
        Job { inside: true, ..self }
    }

    /// Keeps other tests' jobs and compilers off the machine while this one runs.
    pub fn alone(self) -> Job {
        Job { alone: true, ..self }
    }

    /// Lets other jobs run beside this one even if it has more ranks than there are cores. For a short job of which
    /// nothing is timed.
    pub fn untimed(self) -> Job {
        Job { may_share: true, ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Job {
        Job { timeout, ..self }
    }

    /// The launcher, its options and the program: what would follow `rankscope run --`.
    pub fn command_line(&self) -> Vec<OsString> {
        [self.launcher(), self.command.clone()].concat()
    }

    /// Runs without rankscope, and expects success.
    #[track_caller]
    pub fn bare(&self) -> Output {
        self.start_bare().finish().output.expect_success()
    }

    /// Runs under `rankscope run`, and expects success.
    #[track_caller]
    pub fn record(&self) -> FinishedJob {
        let run = self.start().finish();
        assert!(run.output.status.success(), "{}", run.output);
        run
    }

    /// Runs under `rankscope simulate`, with a host for each rank and no time for computation. Expects success.
    #[track_caller]
    pub fn simulate(&self) -> FinishedJob {
        let run = self.start_simulation().finish();
        assert!(run.output.status.success(), "{}", run.output);
        run
    }

    pub fn start_simulation(&self) -> RunningJob {
        let options = format!(
            "simulate -o {RUN} -n {} --latency 2us --bandwidth 25GBps --cfg smpi/simulate-computation:no",
            self.ranks
        );
        let options = owned(options.split(' ')).chain(self.run_options.clone()).chain(["--".into()]);
        let words = owned([rankscope_binary()]).chain(options).chain(self.command.clone());
        // Simulated ranks take turns.
        Job { ranks: 1, alone: false, ..self.clone() }.start_command(words)
    }

    pub fn start_bare(&self) -> RunningJob {
        self.start_command(self.command_line())
    }

    /// Starts recording, for a test that acts on the job as it runs or expects it to fail.
    pub fn start(&self) -> RunningJob {
        let mut recorder = vec![rankscope_binary().into(), "run".into(), "-o".into(), RUN.into()];
        recorder.extend(self.run_options.iter().cloned().chain(["--".into()]));
        let (outer, inner) =
            if self.inside { (self.launcher(), recorder) } else { (recorder, self.launcher()) };
        self.start_command([outer, inner, self.command.clone()].concat())
    }

    /// Starts a command line of the test's own with this job's environment, folder and claim on cores.
    /// To read the result as a [`FinishedJob`], record into `run`.
    pub fn start_command(&self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> RunningJob {
        let mut words = owned(words);
        let folder = TempDir::with_prefix("rankscope-test-").expect("a folder for the job");
        let mut command = Command::new(words.next().expect("a command"));
        command
            .args(words)
            .envs([private_cache()])
            .envs(self.environment.iter().cloned())
            .current_dir(&folder);
        let is_crowded = self.ranks > Cores::count() && !self.may_share;
        let cores = if self.alone || is_crowded { Cores::all() } else { Cores::one() };
        RunningJob {
            process: ChildProcess::spawn(&mut command),
            folder,
            timeout: self.timeout,
            _cores: cores,
        }
    }

    fn launcher(&self) -> Vec<OsString> {
        let mut words = vec![self.mpi.mpirun().into()];
        words.extend(self.launcher_options.iter().cloned());
        words.extend(["-n".into(), self.ranks.to_string().into()]);
        words
    }
}

fn owned(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> impl Iterator<Item = OsString> {
    words.into_iter().map(|word| word.as_ref().to_owned())
}

/// A job that has been started. Dropping it ends it.
pub struct RunningJob {
    process: ChildProcess,
    folder: TempDir,
    timeout: Duration,
    _cores: Cores,
}

impl RunningJob {
    /// The run that is being recorded.
    pub fn path(&self) -> PathBuf {
        self.folder.path().join(RUN)
    }

    /// Waits until the program has printed a whole line that starts with `prefix`, and returns the rest of it.
    #[track_caller]
    pub fn wait_for_line(&self, prefix: &str) -> String {
        wait_until(&format!("the job prints '{prefix}'"), || {
            let stdout = self.process.stdout();
            let mut lines = stdout.split_inclusive('\n');
            lines.find_map(|line| Some(line.strip_prefix(prefix)?.strip_suffix('\n')?.to_owned()))
        })
    }

    /// Signals the outermost process.
    pub fn signal(&self, signal: Signal) {
        self.process.signal(signal);
    }

    /// Signals a rank that has printed `rank R pid P`.
    #[track_caller]
    pub fn signal_rank(&self, rank: usize, signal: Signal) {
        let pid = self.wait_for_line(&format!("rank {rank} pid ")).parse().ok().and_then(Pid::from_raw);
        kill_process(pid.expect("a process id"), signal).expect("the rank is alive");
    }

    /// Waits for the end, whatever the exit status.
    #[track_caller]
    pub fn finish(mut self) -> FinishedJob {
        FinishedJob { output: self.process.wait(self.timeout), folder: self.folder }
    }
}

/// A job that has ended. Its files last as long as this value.
pub struct FinishedJob {
    pub output: Output,
    folder: TempDir,
}

impl FinishedJob {
    /// The job's working directory.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The recorded run.
    pub fn path(&self) -> PathBuf {
        self.folder().join(RUN)
    }

    #[track_caller]
    pub fn report(&self) -> Report {
        Report::of(self.path())
    }

    /// A command `rankscope SUBCOMMAND RUN` in the job's folder.
    pub fn command(&self, subcommand: &str) -> Command {
        let mut command = rankscope();
        command.arg(subcommand).arg(self.path()).current_dir(self.folder());
        command
    }
}
