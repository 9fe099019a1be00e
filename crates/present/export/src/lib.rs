//! A run in other tools' formats. `docs/export.md` says what each one holds.
//!
//! Every exporter streams: its memory follows the ranks and the messages in flight.
//!
//! ```
//! use rankscope_export::{ExportFormat, ExportOptions, export};
//! use rankscope_format::{Event, MadeBy, Nanos, Run, RunWriter, WorldRank};
//!
//! let folder = tempfile::tempdir()?;
//! let (run, output) = (folder.path().join("run"), folder.path().join("tables"));
//! let mut writer = RunWriter::create(&run, MadeBy::Simulate, 1)?;
//! let barrier = writer.site("MPI_Barrier", &[]);
//! writer.push(WorldRank(0), &Event::call(barrier, Nanos(50), Nanos(80), vec![]))?;
//! writer.finish()?;
//!
//! export(&Run::open(run)?, ExportFormat::Csv, &output, ExportOptions::default(), &mut |_| {})?;
//! assert!(std::fs::read_to_string(output.join("totals.csv"))?.ends_with("0,0,MPI_Barrier,1,30,0\n"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

mod clock;
mod destination;
mod monitoring;
mod names;
mod operations;
mod otf2;
mod paje;
mod perfetto;
mod pprof;
mod protobuf;
mod simgrid;
mod slices;
mod tables;

use std::fs::File;
use std::io;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use rankscope_analysis::traffic::COLLECTIVE_RANKS;
use rankscope_analysis::{timeline_bytes, words};
use rankscope_format::{Nanos, OpenError, Rank, Run};

use destination::ExportDestination;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExportFormat {
    Otf2,
    Perfetto,
    Paje,
    /// The files of Open MPI's monitoring component.
    Monitoring,
    /// SimGrid's time-independent traces.
    SimGrid,
    Csv,
    Parquet,
    /// The samples alone.
    Pprof,
}

impl ExportFormat {
    fn needs_timeline(self) -> bool {
        match self {
            Self::Otf2 | Self::Perfetto | Self::Paje | Self::SimGrid => true,
            Self::Monitoring | Self::Csv | Self::Parquet | Self::Pprof => false,
        }
    }

    fn is_folder(self) -> bool {
        match self {
            Self::Otf2 | Self::Csv | Self::Parquet => true,
            Self::Perfetto | Self::Paje | Self::Monitoring | Self::SimGrid | Self::Pprof => false,
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ExportOptions {
    /// Replace an earlier export.
    pub force: bool,
    /// List collective traffic pair by pair however many ranks there are.
    pub all_traffic: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} {why}", path.display())]
    Refused { path: PathBuf, why: &'static str },
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error("writing {0}")]
    NoOtf2(#[from] rankscope_otf2::MissingOtf2),
    #[error("SimGrid's traces cannot carry {0}. `rankscope replay` takes the run as it is")]
    NotCarried(String),
    #[error(transparent)]
    Read(#[from] rankscope_wait_states::Error),
}

/// Why an exporter stopped.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
enum ExportFailure {
    Write(#[from] io::Error),
    Other(#[from] Error),
}

impl From<rankscope_wait_states::Error> for ExportFailure {
    fn from(error: rankscope_wait_states::Error) -> Self {
        match error {
            rankscope_wait_states::Error::Observer(cause) => Self::Write(cause),
            error => Self::Other(error.into()),
        }
    }
}

impl From<OpenError> for ExportFailure {
    fn from(error: OpenError) -> Self {
        rankscope_wait_states::Error::from(error).into()
    }
}

/// What an exporter is given.
struct ExportTask<'a> {
    run: &'a Run,
    /// An empty folder to write in, and the name of the file or the prefix of the files.
    folder: &'a Path,
    name: &'a Path,
    /// The folder that the files end up in.
    home: &'a Path,
    collective_pairs: bool,
    progress: &'a mut dyn FnMut(f64),
    /// What the export lacks, for the user.
    notes: Vec<String>,
}

/// Writes `output`, which appears whole or not at all, and returns remarks on what it lacks.
/// `progress` gets the share of the work that is done, from 0 to 1.
pub fn export(
    run: &Run,
    format: ExportFormat,
    output: &Path,
    options: ExportOptions,
    progress: &mut dyn FnMut(f64),
) -> Result<Vec<String>, Error> {
    if format.needs_timeline() && timeline_bytes(run) == 0 {
        let why = "has no timeline; its totals can be exported to csv, parquet or ompi-prof";
        return Err(Error::Refused { path: run.path.clone(), why });
    }
    if format == ExportFormat::Pprof && run.ranks.iter().all(|rank| rank.sampling().is_none()) {
        let why = "has no samples; only `rankscope run` takes them, unless --sample-rate is 0";
        return Err(Error::Refused { path: run.path.clone(), why });
    }
    let collective_pairs =
        format == ExportFormat::Pprof || options.all_traffic || run.world_size <= COLLECTIVE_RANKS;
    let mut write = || {
        let destination = ExportDestination::claim(output, format, &run.path, options.force)?;
        let (folder, name, home) = (&destination.draft(), destination.name(), destination.folder());
        let mut task =
            ExportTask { run, folder, name, home, collective_pairs, progress, notes: shortcomings(run) };
        match format {
            ExportFormat::Otf2 => otf2::write(&mut task),
            ExportFormat::Perfetto => perfetto::write(&mut task),
            ExportFormat::Pprof => pprof::write(&mut task),
            ExportFormat::Paje => paje::write(&mut task),
            ExportFormat::Monitoring => monitoring::write(&mut task),
            ExportFormat::SimGrid => simgrid::write(&mut task),
            ExportFormat::Csv => tables::write::<tables::CsvWriter>(&mut task),
            ExportFormat::Parquet => tables::write::<tables::ParquetWriter>(&mut task),
        }?;
        let notes = task.notes;
        destination.install()?;
        Ok(notes)
    };
    let mut notes = write().map_err(|failure| match failure {
        ExportFailure::Write(cause) => Error::Write { path: output.to_owned(), cause },
        ExportFailure::Other(error) => error,
    })?;
    if !format.needs_timeline() && !collective_pairs {
        notes.push(format!(
            "collective traffic is left out past {COLLECTIVE_RANKS} ranks; --all-traffic lists it"
        ));
    }
    Ok(notes)
}

/// Writes the events of some ranks that overlap `range` as CSV, with the columns of the table `events`.
pub fn stream_events(
    run: &Run,
    ranks: &[&Rank],
    range: RangeInclusive<Nanos>,
    out: File,
) -> Result<(), Error> {
    tables::stream_events(run, ranks, range, out).map_err(|failure| match failure {
        ExportFailure::Write(cause) => Error::Write { path: "the events".into(), cause },
        ExportFailure::Other(error) => error,
    })
}

fn shortcomings(run: &Run) -> Vec<String> {
    let note = |before: &str, applies: fn(&Rank) -> bool, after: &str| {
        let ranks = run.ranks.iter().filter(|rank| applies(rank)).map(|rank| rank.rank);
        ranks.clone().next().map(|_| format!("{before} {} {after}", words::ranks(ranks)))
    };
    let incomplete = "the run is incomplete, and so is the export; `rankscope report` says why";
    [
        (!run.is_complete()).then(|| incomplete.to_owned()),
        note("the timeline of", |rank| !rank.has_whole_timeline(), "lacks calls that only the totals count"),
        note("recording was paused on", |rank| rank.paused > Nanos::ZERO, "for part of the run"),
    ]
    .into_iter()
    .flatten()
    .collect()
}
