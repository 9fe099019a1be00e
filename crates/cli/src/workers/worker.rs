//! One rank of an analysis that runs as an MPI job.

use std::fs::File;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Context;
use rankscope_analysis::TimelineScans;
use rankscope_mpi_client::LoadedMpi;
use rankscope_view::IndexShare;
use rankscope_wait_states::{Observer, ProgressObserver, ShardLayout, WorkerLink, Workers, observe_share};

use super::files::{WorkFolder, WorkerResult};
use crate::launch::own_job::MpiLibraryArgs;

pub const COMMAND: &str = "__analyse";
const PROGRESS_EVERY: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct OneWorkerArgs {
    folder: PathBuf,

    #[command(flatten)]
    mpi: MpiLibraryArgs,
}

struct MpiLink<'a>(&'a LoadedMpi);

impl WorkerLink for MpiLink<'_> {
    fn all_to_all(&self, outgoing: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        self.0.all_to_all(&outgoing)
    }
}

pub fn execute(OneWorkerArgs { folder, mpi }: OneWorkerArgs) -> anyhow::Result<ExitCode> {
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?;
    let folder = WorkFolder(folder);
    let worked = LoadedMpi::init(mpi.library.as_deref()).map_err(anyhow::Error::from).and_then(|mpi| {
        work(&folder, &mpi).with_context(|| format!("worker {} on {}", mpi.rank, mpi.host))?;
        mpi.finalize();
        Ok(ExitCode::SUCCESS)
    });
    // Ending without `MPI_Finalize` has the launcher end the others.
    worked.or_else(|error| match folder.write_error(&format!("{error:#}")) {
        Err(_) if folder.first_error().is_none() => Err(error),
        _ => Ok(ExitCode::from(2)),
    })
}

fn work(folder: &WorkFolder, mpi: &LoadedMpi) -> anyhow::Result<()> {
    let plan = folder
        .plan()
        .with_context(|| format!("cannot read {}, which all hosts must share", folder.0.display()))?;
    let (link, count) = (MpiLink(mpi), mpi.size.min(ShardLayout::of(plan.ranks).shards()));
    if mpi.rank >= count {
        return Ok(());
    }
    let (workers, mut told) = (Workers::new(mpi.rank, count, &link), Instant::now());
    let mut progress = |done| {
        if mpi.rank == 0 && told.elapsed() >= PROGRESS_EVERY {
            told = Instant::now();
            _ = folder.write_progress(count, done);
        }
    };
    if mpi.rank == 0 {
        folder.write_progress(count, 0.0)?;
    }
    // A launcher of another MPI than the library's makes each process a job of its own.
    let records = File::create_new(folder.records(mpi.rank)).context(
        "cannot begin; if the launcher is not that of the MPI library, name the right library with --library",
    )?;
    let share = folder.share(&plan, mpi.rank, count)?;
    let pass = |observer: &mut dyn Observer| observe_share(&share, workers, observer, records);
    let (sums, index) = match plan.index {
        None => (pass(&mut ProgressObserver(progress))?, None),
        Some(plan) => {
            let spans = File::create_new(folder.spans(mpi.rank))?;
            let pass = |observer: &mut dyn Observer| pass(observer).map(|sums| (sums.clocks.clone(), sums));
            let (sums, index) = IndexShare::gather(&share, plan, &spans, &mut progress, pass)?;
            (sums, spans.sync_data().map(|()| Some(index))?)
        }
    };
    let scans = TimelineScans::of(&share, workers, &sums.clocks)?;
    Ok(folder.write(folder.result(mpi.rank), &WorkerResult { sums, scans, index })?)
}
