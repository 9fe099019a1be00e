//! Analysing a run as an MPI job.
//!
//! The command that the user has started opens the run and writes a *plan*, from which each worker takes its share. The
//! workers make the pass over the timelines together, and leave what they have found beside the plan. The command then
//! follows the waits backwards and writes the result.

mod files;
pub mod worker;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{self, Path};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::Signal;
use rankscope_analysis::{Analysis, TimelineScans};
use rankscope_format::Run;
use rankscope_report::text::harmless;
use rankscope_staging::Draft;
use rankscope_view::{IndexPlan, TimelineIndex};
use rankscope_wait_states::{Observer, ProgressObserver};

use crate::launch::own_job::MpiLibraryArgs;
use crate::reading::with_progress;
use files::{WorkFolder, WorkerResult};

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "On a cluster")]
pub struct WorkerArgs {
    #[command(flatten)]
    mpi: MpiLibraryArgs,

    /// A launcher without a program, such as `srun -n 64`, whose ranks then share the analysis
    #[arg(last = true, value_name = "LAUNCHER")]
    pub launcher: Vec<OsString>,
}

/// What the workers have left. Dropping it removes that.
pub struct FinishedWorkers {
    folder: WorkFolder,
    count: usize,
    _draft: Draft,
}

impl WorkerArgs {
    /// Has the workers analyse the run, and gather the spans of an index if there is a plan for one.
    /// `None` if no launcher was given, or there is no timeline.
    pub fn run(&self, run: &Run, index: Option<IndexPlan>) -> anyhow::Result<Option<FinishedWorkers>> {
        if self.launcher.is_empty() || rankscope_analysis::timeline_bytes(run) == 0 {
            return Ok(None);
        }
        crate::interruption::remove_drafts()?;
        let beside = if run.path.is_dir() { &run.path } else { run.path.parent().unwrap_or(Path::new("")) };
        let draft = Draft::in_folder(beside).or_else(|_| Draft::in_folder(Path::new(".")));
        let draft = draft
            .context("the workers need a folder that all hosts can write: the run's, or the current one")?;
        let folder = WorkFolder(path::absolute(draft.path())?);
        folder.write_plan(run, index).with_context(|| format!("cannot write in {}", folder.0.display()))?;
        let status = self.launch(&folder)?;
        let (count, missing) = folder.missing_results();
        match (folder.first_error(), count, missing.first()) {
            (Some(error), ..) => bail!("{}", harmless(&error)),
            (None, 0, _) if status.success() => {
                bail!("no worker has started; after `--` name only a launcher, as in `mpirun -n 64`")
            }
            (None, 0, _) => bail!("no worker has started: the launcher ended with {status}"),
            (None, _, Some(_)) => bail!(
                "a worker has died, so {} of {count} left no result, and the launcher ended with {status}. \
                 If one ran out of memory, spread them over more hosts",
                missing.len()
            ),
            (None, _, None) => Ok(Some(FinishedWorkers { folder, count, _draft: draft })),
        }
    }

    fn launch(&self, folder: &WorkFolder) -> anyhow::Result<ExitStatus> {
        let words =
            self.mpi.command_line(&self.launcher, [worker::COMMAND.as_ref(), folder.0.as_os_str()])?;
        let mut command = crate::launch::command(&words);
        // Without the variable, `srun` lets the other workers wait for a dead one.
        command.env("SLURM_KILL_BAD_EXIT", "1").stdin(Stdio::null()).stdout(io::stderr());
        // SAFETY: the closure makes one system call.
        unsafe { command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGTERM)?)) };
        let mut job = command.spawn().with_context(|| format!("cannot start {}", words[0].display()))?;
        with_progress("Analysing", |progress| {
            for polls in 1.. {
                if job.try_wait()?.is_some() {
                    break;
                } else if polls % 100 == 0 {
                    progress(folder.progress());
                }
                std::thread::sleep(Duration::from_millis(10));
            }
            Ok(job.wait()?)
        })
    }
}

impl FinishedWorkers {
    pub fn analysis<'a>(&self, run: &'a Run) -> anyhow::Result<Analysis<'a>> {
        let results = self.results().context("cannot read what the workers have found")?;
        with_progress("Following the waits", |progress| {
            self.conclude(run, results, &mut ProgressObserver(progress))
        })
        .map_err(|error| anyhow!(harmless(&error.to_string())))
    }

    /// Writes the index into an empty file.
    pub fn index(
        &self,
        run: &Run,
        plan: IndexPlan,
        file: File,
    ) -> Result<TimelineIndex, rankscope_view::Error> {
        let mut results = self.results()?;
        let shares: Vec<_> = results.iter_mut().filter_map(|result| result.index.take()).collect();
        let shares = shares
            .into_iter()
            .enumerate()
            .map(|(worker, share)| Ok((share, File::open(self.folder.spans(worker))?)));
        TimelineIndex::of_shares(run, plan, file, shares, |observer| self.conclude(run, results, observer))
    }

    fn results(&self) -> io::Result<Vec<WorkerResult>> {
        (0..self.count).map(|worker| files::decode(&fs::read(self.folder.result(worker))?)).collect()
    }

    fn conclude<'a>(
        &self,
        run: &'a Run,
        results: Vec<WorkerResult>,
        observer: &mut dyn Observer,
    ) -> Result<Analysis<'a>, rankscope_wait_states::Error> {
        // Each worker's records are open at once.
        _ = getrlimit(Resource::RLIMIT_NOFILE)
            .and_then(|(_, most)| setrlimit(Resource::RLIMIT_NOFILE, most, most));
        let (mut parts, mut scans) = (Vec::new(), TimelineScans::default());
        for (worker, result) in results.into_iter().enumerate() {
            let path = self.folder.records(worker);
            let records =
                File::open(&path).map_err(|cause| rankscope_format::OpenError::Io { path, cause })?;
            parts.push((result.sums, records));
            scans.append(result.scans);
        }
        Ok(Analysis::from_scans(run, rankscope_wait_states::conclude(run, parts, observer)?, scans))
    }
}
