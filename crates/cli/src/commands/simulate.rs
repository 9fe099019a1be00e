//! `rankscope simulate`: run an unmodified program on a machine that does not exist.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{self, Path, PathBuf};
use std::process::{ExitCode, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use nix::sys::signal::Signal;
use rankscope_analysis::words;
use rankscope_engine::{Machine, Selector};
use rankscope_format::{Nanos, WorldRank};
use rankscope_report::text::harmless;
use rankscope_simulate::{End, Error, Job, Progress, simulate};

use crate::launch::program::{self, NotRunnable};
use crate::launch::supervisor;
use crate::machine::MachineArgs;
use crate::standin::Standin;
use crate::{BAD_INPUT, run_folder, say, size};

const EXAMPLES: &str = "\
Examples:
  rankscope simulate -n 64 --latency 2us --bandwidth 25GBps -- lmp -in in.melt
  rankscope simulate -n 1024 --platform cluster.xml -o big -- ./app input.dat
  rankscope simulate -n 4 --platform here.xml --cfg smpi/simulate-computation:no -- python3 solve.py

The program's input and output are its own, and the summary goes to standard error. The exit status is the
program's, or 1 after a deadlock.";

const LAUNCHERS: [&str; 6] = ["mpirun", "mpiexec", "srun", "orterun", "prterun", "smpirun"];

const NO_MPI: &str = "\
nothing was simulated: no rank called MPI_Init. The usual reasons:
  - the program does not use MPI, or ended before MPI_Init;
  - its MPI is linked statically, or has another ABI than Open MPI's, MPICH's or the standard one;
  - a script or container dropped LD_PRELOAD and LD_AUDIT.";

/// Run an unmodified MPI program on a simulated cluster, with real results and simulated time
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// How many ranks to start
    #[arg(short = 'n', long, alias = "np", value_name = "RANKS")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(WorldRank::LIMIT)))]
    ranks: u32,

    /// The folder for the run [default: rankscope-1, rankscope-2, ...]
    #[arg(short, long, value_name = "RUN")]
    output: Option<PathBuf>,

    /// Replace the run that is already in RUN
    #[arg(long, requires = "output")]
    force: bool,

    /// Keep totals and no timeline
    #[arg(long, conflicts_with = "budget")]
    totals_only: bool,

    /// The timeline's size for each rank; past it, only the totals go on
    #[arg(long, value_name = "SIZE", default_value = "128MiB", value_parser = size::parse)]
    budget: u64,

    /// Print no progress and no summary, unless the simulation fails
    #[arg(short, long)]
    quiet: bool,

    /// The program with its arguments, and no launcher
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,

    #[command(flatten)]
    machine: MachineArgs,
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let name = Path::new(&args.command[0]).file_stem().unwrap_or_default();
    if let Some(launcher) = LAUNCHERS.iter().find(|launcher| name == **launcher) {
        bail!(
            "leave {launcher} out: `rankscope simulate -n {} ... -- ./app` starts the ranks itself",
            args.ranks
        );
    }
    program::find(&args.command[0])?;
    rankscope_simulate::check_limits(args.ranks)?;
    let machine = args.machine.build(args.ranks, Selector::OpenMpi)?;
    let run = create_run(args.output.as_deref(), args.force)?;
    let (began, budget) = (Instant::now(), if args.totals_only { 0 } else { args.budget });
    let title = args.command.join(" ".as_ref());
    let (end, reached) =
        run_job(&machine, (&args.command, &title.to_string_lossy()), &run, budget, !args.quiet)?;
    let (took, simulated) = (Nanos(began.elapsed().as_nanos() as i64), reached.now.nanos());
    let [took, simulated] = [took, simulated].map(words::time);

    if let End::NoMpi { status } = end {
        match program::first_static(&args.command[..1]) {
            Some(program) => say(format_args!("nothing was simulated: {}", program::static_advice(&program))),
            None if status.success() => say(NO_MPI),
            None => say(format_args!("nothing was simulated: the program {} before MPI_Init", ended(status))),
        }
        run_folder::discard(&run);
        return Ok(supervisor::exit_like(status));
    }
    let (fault, status) = judge(end);
    let concluded = match args.quiet && fault.is_none() {
        true => rankscope_analysis::store_symbols(&run).map_err(anyhow::Error::from),
        false => super::report::summarise(&run),
    };
    concluded.unwrap_or_else(|error| say(format_args!("{error:#}")));
    let run = run.display();
    match fault {
        Some(fault) => {
            say(format_args!("after {simulated} of simulated time, {fault}\nThe run so far is in {run}."))
        }
        None if args.quiet => {}
        None => say(format_args!(
            "simulated {simulated} in {took}, into {run}; for more, see `rankscope report {run} --full`"
        )),
    }
    Ok(supervisor::exit_like(status))
}

pub fn create_run(output: Option<&Path>, force: bool) -> anyhow::Result<PathBuf> {
    Ok(match output {
        Some(run) => run_folder::create(run, force).map(|()| run.into())?,
        None => run_folder::create_numbered()?,
    })
}

/// Simulates into a folder that has just been made, and removes it if nothing could be started.
pub fn run_job(
    machine: &Machine,
    (command, title): (&[OsString], &str),
    run: &Path,
    budget: u64,
    shows_progress: bool,
) -> anyhow::Result<(End, Progress)> {
    let attempt = || {
        let environment = Standin::unpack(&path::absolute(run)?)?.environment();
        let job = Job { machine, command, title, environment: &environment, run, budget };
        let mut status = StatusLine::new(machine.hosts.len() as u32, shows_progress);
        match simulate(&job, &mut |progress| status.show(progress))? {
            (End::Failed(Error::Start(error)), _) => Err(NotRunnable::at_start(&command[0], error).into()),
            (End::Failed(error), reached) => {
                ensure!(reached.calls > 0, error);
                Ok((End::Failed(error), reached))
            }
            outcome => Ok(outcome),
        }
    };
    attempt().inspect_err(|_| run_folder::discard(run))
}

/// What went wrong, if anything, and the status to exit with.
pub fn judge(end: End) -> (Option<String>, ExitStatus) {
    let code = |code: i32| ExitStatus::from_raw((code & 0xff) << 8);
    let (fault, status) = match end {
        End::Finished { status } => return (None, status),
        End::NoMpi { status } => (format!("the program {} before MPI_Init", ended(status)), status),
        End::Deadlock => ("no rank can go on: the program is in a deadlock".into(), code(1)),
        End::Died { rank, status } if status.success() => {
            (format!("rank {rank} exited without calling MPI_Finalize"), code(1))
        }
        End::Died { rank, status } => {
            let as_a_shell_gives_it = status.signal().map_or(status, |signal| code(128 + signal));
            (format!("rank {rank} {}", ended(status)), as_a_shell_gives_it)
        }
        End::Aborted { rank, status, why } => {
            let why = if why.is_empty() { why } else { format!(": {}", harmless(&why)) };
            (format!("rank {rank} aborted with status {status}{why}"), code(status))
        }
        End::Interrupted { signal } => {
            (format!("{} ended the simulation", signal_name(signal)), ExitStatus::from_raw(signal))
        }
        End::Failed(error) => (error.to_string(), code(BAD_INPUT.into())),
    };
    (Some(fault), status)
}

fn ended(status: ExitStatus) -> String {
    match status.signal() {
        Some(signal) => format!("was killed by {}", signal_name(signal)),
        None => format!("exited with status {}", status.code().unwrap_or(1)),
    }
}

fn signal_name(signal: i32) -> String {
    Signal::try_from(signal).map_or_else(|_| format!("signal {signal}"), |signal| signal.to_string())
}

/// Progress on a terminal. The program writes there too, so this keeps to the right margin, and leaves the cursor
/// where it was.
struct StatusLine {
    ranks: u32,
    /// `None` if it is never shown.
    from: Option<Instant>,
    is_drawn: bool,
}

impl StatusLine {
    const WIDTH: usize = 40;
    const NOTICED: Duration = Duration::from_millis(300);

    fn new(ranks: u32, is_wanted: bool) -> Self {
        let from = (is_wanted && io::stderr().is_terminal()).then(|| Instant::now() + Self::NOTICED);
        Self { ranks, from, is_drawn: false }
    }

    fn show(&mut self, Progress { started, now, calls }: Progress) {
        if self.from.is_some_and(|from| Instant::now() >= from) {
            self.draw(&match started < self.ranks {
                true => format!("starting rank {started} of {}", self.ranks),
                false => format!("{} simulated, {} calls", words::time(now.nanos()), words::count(calls)),
            });
        }
    }

    fn draw(&mut self, text: &str) {
        let width = Self::WIDTH;
        let _ = io::stderr()
            .write_all(format!("\x1b7\x1b[999C\x1b[{width}D\x1b[2m{text:>width$}\x1b[0m\x1b8").as_bytes());
        self.is_drawn = true;
    }
}

impl Drop for StatusLine {
    fn drop(&mut self) {
        if self.is_drawn {
            self.draw("");
        }
    }
}
