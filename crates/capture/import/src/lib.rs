//! Makes a run of an OTF2 trace, as Score-P, EZTrace and `rankscope export` write them. `docs/importing.md` says what
//! each lacks.
//!
//! Each rank is read twice. OTF2 says what a non-blocking operation was only when it ends, and a run says so when it
//! begins: `requests` gathers that. `calls` then makes an event of each MPI region, with the ops that `operations` makes
//! of its records, and `polls` joins the tests and probes that found nothing.
//!
//! ```no_run
//! rankscope_import::import("scorep/traces.otf2".as_ref(), "run".as_ref(), &mut |_| {})?;
//! # Ok::<(), rankscope_import::ImportError>(())
//! ```
#![forbid(unsafe_code)]

mod calls;
mod catalogue;
mod collectives;
mod operations;
mod polls;
mod records;
mod requests;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use rankscope_format::{Communicator, MadeBy, RunWriter, WorldRank};
use rankscope_otf2::{MissingOtf2, Otf2Library, Otf2Trace};

use calls::RankImport;
use catalogue::{TraceCatalogue, TracingTool};
use records::TraceRanks;
use requests::{RequestPlan, SentMessages};

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("reading {0}")]
    NoOtf2(#[from] MissingOtf2),
    #[error("cannot import {}: {place}{cause}", path.display())]
    Trace { path: PathBuf, place: String, cause: io::Error },
    #[error("cannot write the run: {0}")]
    Write(#[from] io::Error),
}

/// Why the import of a rank stopped.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
enum RankFailure {
    Read(#[from] io::Error),
    Write(io::Error),
}

fn invalid(what: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what.into())
}

/// What a trace lacks, for the run's notes.
#[derive(Default)]
struct TraceShortcomings {
    /// Functions that communicate, and whose calls have no records.
    without_records: BTreeSet<&'static str>,
    sentences: BTreeSet<&'static str>,
}

/// Writes the run into `folder`. `progress` gets the share that is done, from 0 to 1.
pub fn import(anchor: &Path, folder: &Path, progress: &mut dyn FnMut(f64)) -> Result<(), ImportError> {
    let unreadable = |place: String| move |cause| ImportError::Trace { path: anchor.into(), place, cause };
    let trace = Otf2Trace::open(Otf2Library::load()?, anchor).map_err(unreadable(String::new()))?;
    let ranks = TraceRanks::of(&trace).map_err(unreadable(String::new()))?;
    let in_rank = |rank: WorldRank| unreadable(format!("rank {rank}: "));
    let mut catalogue =
        TraceCatalogue::new(&trace, RunWriter::create(folder, MadeBy::Import, ranks.count())?);
    let tool = catalogue.tool;
    let mut sent = SentMessages::default();
    for rank in ranks.all().filter(|_| tool == TracingTool::EzTrace) {
        sent.add(&ranks, &catalogue, rank).map_err(in_rank(rank))?;
    }
    for rank in ranks.all() {
        let host = ranks.host(rank);
        let (host, clock) = match tool {
            TracingTool::Rankscope => (host, 0),
            // It names no hosts, and each process counts from its own start.
            TracingTool::EzTrace => ("unknown", rank.0.into()),
            TracingTool::Other => (host, Communicator::key_of_name(host.as_bytes())),
        };
        catalogue.writer.place(rank, host, clock);
        let plan = RequestPlan::of(&ranks, &catalogue, rank, &sent).map_err(in_rank(rank))?;
        RankImport::new(&mut catalogue, rank, plan).read(&ranks).map_err(|failure| match failure {
            RankFailure::Read(cause) => in_rank(rank)(cause),
            RankFailure::Write(cause) => ImportError::Write(cause),
        })?;
        progress(f64::from(rank.0 + 1) / f64::from(ranks.count()));
    }

    let TraceCatalogue { mut writer, shortcomings, .. } = catalogue;
    let creator = if tool == TracingTool::EzTrace { "EZTrace" } else { trace.creator.trim() };
    let by = if creator.is_empty() { String::new() } else { format!(" by {creator}") };
    let folder_name = anchor.parent().and_then(Path::file_name).map(Path::new);
    let name = folder_name.unwrap_or("".as_ref()).join(anchor.file_name().unwrap_or_default());
    writer.describe(&name.to_string_lossy(), &format!("an MPI traced{by}"));
    writer.note(
        "an OTF2 trace has no samples and no lines of calls, so findings name at most the instrumented function",
    )?;
    if !shortcomings.without_records.is_empty() {
        let names = Vec::from_iter(shortcomings.without_records).join(", ");
        writer.note(&format!(
            "the trace does not say what these did, so their traffic and waits are missing: {names}"
        ))?;
    }
    shortcomings.sentences.into_iter().try_for_each(|sentence| writer.note(sentence))?;
    Ok(writer.finish()?)
}
