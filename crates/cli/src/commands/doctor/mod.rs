//! `rankscope doctor`: whether jobs can be recorded at this site. It records a short job of its own.

mod checks;
mod rank;

use std::ffi::OsString;
use std::path::{self, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use rankscope_rank_buffer::settings;
use rankscope_report::text::harmless;

pub use self::rank::{DoctorRankArgs, RANK_COMMAND, execute_rank};
use crate::cache::LibraryCache;
use crate::launch::own_job::{self, MpiLibraryArgs};
use crate::launch::{self, PreloadEnvironment};
use crate::reading::print;
use crate::{embedded, run_folder};
use checks::{SiteCheck, TestJob};

const EXAMPLES: &str = "\
Examples:
  rankscope doctor -- mpirun -n 2 --map-by node
  rankscope doctor --folder /scratch/me -- srun -N 2 -n 4

The exit status is 1 if there is a problem.";

/// Check in seconds that jobs can be recorded here, and say how to fix what stands in the way
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct DoctorArgs {
    /// The folder that is to hold your runs
    #[arg(long, value_name = "FOLDER", default_value = ".")]
    folder: PathBuf,

    #[command(flatten)]
    mpi: MpiLibraryArgs,

    /// The launcher as your jobs use it, without a program
    #[arg(last = true, required = true, value_name = "LAUNCHER")]
    launcher: Vec<OsString>,
}

pub fn execute(DoctorArgs { folder, mpi, launcher }: DoctorArgs) -> anyhow::Result<ExitCode> {
    let run = tempfile::Builder::new().prefix(".rankscope-doctor-").tempdir_in(path::absolute(&folder)?);
    let run = run.with_context(|| {
        format!("cannot write in {}; name another folder with --folder", folder.display())
    })?;
    let (cache, library) = LibraryCache::unpack(&embedded::RECORDER, run.path())?;
    let words = mpi.command_line(&launcher, [RANK_COMMAND.as_ref(), library.as_path(), run.path()])?;
    let values = [(settings::RUN, run.path().into()), (settings::FLUSH_DAEMON, cache.this_program()?.into())];
    let value = |name| {
        values
            .iter()
            .find(|(known, _)| *known == name)
            .map_or(OsString::new(), |(_, value): &(_, OsString)| value.clone())
    };
    let variables = settings::ALL.map(|name| (name.into(), value(name))).into();
    let injection = PreloadEnvironment { library: library.clone().into(), variables };

    let (status, printed) = own_job::run(launch::around_launcher(&words, &injection))?;
    run_folder::await_flush_daemons(&[run.path().into()]);
    let ranks = String::from_utf8_lossy(&printed).lines().filter_map(rank::RankFacts::parse).collect();
    let checks =
        TestJob { status, ranks, library: &library, folder: &path::absolute(&folder)?, run: run.path() }
            .check();
    print(|out| {
        checks.iter().try_for_each(|SiteCheck { topic, text, fix }| {
            writeln!(out, "{:8} {topic:9} {}", if fix.is_some() { "PROBLEM" } else { "ok" }, harmless(text))?;
            fix.iter().try_for_each(|fix| writeln!(out, "{:18} Fix: {}", "", harmless(fix)))
        })
    })?;
    Ok(if checks.iter().any(|check| check.fix.is_some()) { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
