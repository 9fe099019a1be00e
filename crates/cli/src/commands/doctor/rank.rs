//! A rank of the test job. It tells of its host on standard output, which reaches us even where no folder is shared.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};
use std::{fs, hint};

use rankscope_format::host_name;
use rankscope_mpi_client::LoadedMpi;
use rankscope_rank_buffer::TickSource;

use crate::launch::own_job::MpiLibraryArgs;
use crate::reading::print;

pub const RANK_COMMAND: &str = "__doctor";
const MARK: &str = "rankscope-doctor\t";
/// Long enough for some samples.
const WORK: Duration = Duration::from_millis(300);
/// The round trips with rank 0, from which clocks are compared.
const ROUND_TRIPS: usize = 10;

#[derive(clap::Args)]
pub struct DoctorRankArgs {
    recorder: PathBuf,
    run: PathBuf,
    #[command(flatten)]
    mpi: MpiLibraryArgs,
}

pub struct RankFacts {
    pub host: String,
    pub reads_cache: bool,
    pub writes_folder: bool,
    pub has_counter: bool,
    /// The size of its world and the library's name, or why it has no MPI.
    pub mpi: Result<(usize, String), String>,
}

impl RankFacts {
    /// A launcher may put a label before the line.
    pub fn parse(line: &str) -> Option<Self> {
        let [host, cache, folder, counter, size, text] =
            Vec::from_iter(line.split_once(MARK)?.1.split('\t'))[..]
        else {
            return None;
        };
        let [reads_cache, writes_folder, has_counter] = [cache, folder, counter].map(|flag| flag == "true");
        let mpi = size.parse().map(|size| (size, text.into())).map_err(|_| text.into());
        Some(Self { host: host.into(), reads_cache, writes_folder, has_counter, mpi })
    }
}

pub fn execute_rank(DoctorRankArgs { recorder, run, mpi }: DoctorRankArgs) -> anyhow::Result<ExitCode> {
    let mpi = LoadedMpi::init(mpi.library.as_deref());
    let (cache, folder) = (fs::File::open(recorder).is_ok(), tempfile::tempfile_in(run).is_ok());
    let counter = TickSource::best() == TickSource::Counter || !cfg!(target_arch = "x86_64");
    let world = mpi
        .as_ref()
        .map_or_else(|error| format!("\t{error}"), |mpi| format!("{}\t{}", mpi.size, mpi.version));
    print(|out| writeln!(out, "{MARK}{}\t{cache}\t{folder}\t{counter}\t{world}", host_name()))?;
    if let Ok(mpi) = mpi {
        meet(&mpi);
        let began = Instant::now();
        while began.elapsed() < WORK {
            (0..10_000).for_each(|step| _ = hint::black_box(step));
        }
        meet(&mpi);
        mpi.finalize();
    }
    Ok(ExitCode::SUCCESS)
}

fn meet(mpi: &LoadedMpi) {
    for peer in if mpi.rank == 0 { 1..mpi.size } else { 0..1 } {
        for turn in 0..2 * ROUND_TRIPS {
            if (turn % 2 == 0) == (mpi.rank == 0) { mpi.send(&[], peer) } else { mpi.receive(&mut [], peer) }
        }
    }
}
