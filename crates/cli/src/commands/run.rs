//! `rankscope run`: record a job, from around its launcher or from inside it.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::Context;
use clap::builder::RangedU64ValueParser;
use rankscope_rank_buffer::settings;

use crate::cache::{self, LibraryCache};
use crate::launch::program::{self, NotRunnable};
use crate::launch::{self, LaunchPosition, PreloadEnvironment, supervisor};
use crate::new_run::{NewRun, RunFolderError};
use crate::output::{OutputArgs, TimelineArgs};
use crate::{embedded, empty_run, run_folder, say};

const EXAMPLES: &str = "\
Examples:
  rankscope run -- mpirun -n 4 ./app input.dat
  rankscope run -o long --totals-only -- srun python train.py
  mpirun -n 4 rankscope run -o RUN -- ./app       from inside any launcher; prints no summary

Every host must reach RUN. The summary goes to standard error. The exit status is the command's own.";

/// Record an unmodified MPI program and print where its time went
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct RunArgs {
    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    timeline: TimelineArgs,

    /// How many callers tell one call site from another
    #[arg(long, value_name = "N", default_value_t = rankscope_stacks::DEFAULT_DEPTH, value_parser = stack_depths())]
    stack_depth: usize,

    /// How many times a second each thread's call stack is sampled; 0 for never
    #[arg(long, value_name = "HZ", default_value_t = settings::DEFAULT_SAMPLE_RATE, value_parser = sample_rates())]
    sample_rate: u32,

    /// Also record what the MPI library tells of its own traffic
    #[arg(long)]
    transport: bool,

    /// The launcher with its arguments, or inside a launcher the program with its own
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn sample_rates() -> RangedU64ValueParser<u32> {
    (0..=settings::MAX_SAMPLE_RATE.into()).into()
}

fn stack_depths() -> RangedU64ValueParser<usize> {
    (0..=rankscope_stacks::MAX_DEPTH as u64).into()
}

pub fn execute(args: RunArgs) -> anyhow::Result<ExitCode> {
    program::find(&args.command[0])?;
    match LaunchPosition::detect(&args.command) {
        LaunchPosition::Around => around_launcher(&args),
        LaunchPosition::Inside { rank } => inside_launcher(&args, rank),
    }
}

fn around_launcher(args: &RunArgs) -> anyhow::Result<ExitCode> {
    let (run, command) = match prepare_job(args) {
        Ok((run, command)) => (Some(run), command),
        Err(error) => (None, unrecorded(args, error, true)?),
    };
    let status = supervisor::run(command).map_err(|error| NotRunnable::at_start(&args.command[0], error));
    match (run, &status) {
        (Some(run), Ok(status)) => conclude(run, &args.command, *status),
        (Some(run), Err(_)) => run.discard(),
        (None, _) => {}
    }
    Ok(supervisor::exit_like(status?))
}

fn prepare_job(args: &RunArgs) -> anyhow::Result<(NewRun, Command)> {
    let run = args.output.create()?;
    let command = job_command(args, &path::absolute(&run.folder)?).inspect_err(|_| run.discard())?;
    run.announce();
    Ok((run, command))
}

fn job_command(args: &RunArgs, run: &Path) -> anyhow::Result<Command> {
    let (cache, library) = LibraryCache::unpack(&embedded::RECORDER, run)?;
    let rankscope = cache.this_program()?;
    if cache.is_node_local() {
        say(format_args!(
            "only ranks on this host can load {}; for others, set {} to a shared folder with a plain name",
            library.display(),
            cache::OVERRIDE
        ));
    }
    Ok(launch::around_launcher(&args.command, &args.injection(library, run, &rankscope, None)))
}

/// Nothing here may change the exit status, which is the job's.
fn conclude(new_run: NewRun, words: &[OsString], status: ExitStatus) {
    let run = new_run.folder.as_path();
    let unfinished = run_folder::await_flush_daemons(&rankscope_format::layout::job_folders(run));
    if !run_folder::has_ranks(run) {
        let why = match empty_run::why_empty(run, words) {
            _ if empty_run::has_only_warnings(run) => "see the warning on the job's standard error".into(),
            Some(why) => why,
            None if status.success() => empty_run::NO_CALL_SEEN.into(),
            None => format!("no MPI call was seen before {} failed ({status})", words[0].display()),
        };
        say(format_args!("nothing was recorded: {why}"));
        return new_run.discard();
    }
    if unfinished > 0 {
        say(format_args!("{unfinished} of the ranks are still running"));
    }
    let run = new_run.finish(|run| status.success() && run_folder::is_complete(run));
    match super::report::summarise(&run) {
        Ok(()) => {
            say(format_args!("recorded in {0}; for more, see `rankscope report {0} --full`", run.display()))
        }
        Err(error) => say(format_args!("{error:#}")),
    }
}

fn inside_launcher(args: &RunArgs, rank: u32) -> anyhow::Result<ExitCode> {
    let run = args.output.output.as_deref().context(
        "inside a launcher, -o RUN is required, so that all ranks record into one folder: \
         mpirun -n 4 rankscope run -o RUN -- ./app",
    )?;
    let speaks = rank == 0;
    if speaks && let Some(program) = program::first_static(&args.command[..1]) {
        say(program::static_advice(&program));
    }
    let mut command = prepare_rank(args, run, rank).or_else(|error| unrecorded(args, error, speaks))?;
    Err(NotRunnable::at_start(&args.command[0], command.exec()).into())
}

fn prepare_rank(args: &RunArgs, run: &Path, rank: u32) -> anyhow::Result<Command> {
    let new_run = NewRun::join(run, rank, args.output.force)?;
    let (_, library) = LibraryCache::unpack(&embedded::RECORDER, &path::absolute(run)?)?;
    let replaces = new_run.replaces.as_ref().map(path::absolute).transpose()?.unwrap_or_default();
    let (folder, mut command) = (path::absolute(&new_run.folder)?, launch::command(&args.command));
    args.injection(library, &folder, &std::env::current_exe()?, Some(&replaces)).apply(&mut command);
    if rank == 0 {
        new_run.announce();
    }
    Ok(command)
}

/// A job may have queued for days, so only a mistake on the command line keeps it from running.
fn unrecorded(args: &RunArgs, error: anyhow::Error, speaks: bool) -> anyhow::Result<Command> {
    if let Some(RunFolderError::Exists(_) | RunFolderError::NotARun(_)) = error.downcast_ref() {
        return Err(error);
    }
    if speaks {
        say(format_args!("{error:#}; the program runs unrecorded"));
    }
    Ok(launch::command(&args.command))
}

impl RunArgs {
    /// `inside` is given inside a launcher: the run to replace, or an empty path.
    fn injection(
        &self,
        library: PathBuf,
        run: &Path,
        flush_daemon: &Path,
        inside: Option<&Path>,
    ) -> PreloadEnvironment {
        let switch = |on| OsString::from(if on { "1" } else { "" });
        let variables = [
            (settings::RUN, run.into()),
            (settings::FLUSH_DAEMON, flush_daemon.into()),
            (settings::BUDGET, self.timeline.budget().to_string().into()),
            (settings::STACK_DEPTH, self.stack_depth.to_string().into()),
            (settings::SAMPLE_RATE, self.sample_rate.to_string().into()),
            (settings::TRANSPORT, switch(self.transport)),
            (settings::INSIDE, switch(inside.is_some())),
            (settings::REPLACES, inside.map(Into::into).unwrap_or_default()),
        ];
        PreloadEnvironment {
            library: library.into(),
            variables: variables.map(|(name, value)| (name.into(), value)).into(),
        }
    }
}
