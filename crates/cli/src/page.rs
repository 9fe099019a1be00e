//! What `view` and `report --html` share: a run's index.

use std::io::{self, Write};
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, anyhow, ensure};
use rankscope_analysis::findings::Finding;
use rankscope_analysis::{Analysis, words};
use rankscope_format::{Nanos, layout};
use rankscope_report::text::{harmless, verdict};
use rankscope_view::{Error, IndexStore, PageDetail, TimelineIndex, write_page};

use crate::interruption;
use crate::output_file::OutputFile;
use crate::part::PartArgs;
use crate::reading::{open, with_progress};

fn store(run: &Path) -> IndexStore {
    let cache = crate::cache::own_folder().map(|folder| folder.join("views"));
    IndexStore::new(run, cache.as_deref())
}

/// The index that an earlier `view` kept, or else a new one, which is kept unless it is of a part.
pub fn kept_index(path: &Path, part: &PartArgs) -> anyhow::Result<TimelineIndex> {
    if *part != PartArgs::default() {
        return temporary_index(path, part, false);
    }
    let store = store(path);
    if let Some(index) = store.find() {
        return Ok(index);
    }
    let (run, interrupted) = (open(path)?, store.clone());
    interruption::remove_drafts_and(move || interrupted.remove_drafts())?;
    with_progress("Indexing", |progress| store.build(&run, progress)).map_err(explain)
}

/// Writes the one-file page. It leaves no index behind.
pub fn write(
    path: &Path,
    part: &PartArgs,
    file: &Path,
    totals_only: bool,
    with_source: bool,
    force: bool,
) -> anyhow::Result<()> {
    let name = harmless(&file.to_string_lossy());
    ensure!(!is_run_data(path, file), "{name} is part of the run; name another file for the page");
    let output = OutputFile::claim(file, force)?;

    let kept = (!totals_only && *part == PartArgs::default()).then(|| store(path).find()).flatten();
    let mut index = kept.map_or_else(|| temporary_index(path, part, totals_only), Ok)?;
    index.shows_source = with_source;
    let mut page = Vec::new();
    let detail = write_page(&index, &mut page).context("cannot read the timeline's index")?;
    output.write(|out| out.write_all(&page))?;
    if let PageDetail::Coarse(bin) = detail {
        let bin = words::time(Nanos(bin as i64));
        let note = "`rankscope view` shows every call";
        _ = writeln!(
            io::stderr(),
            "To stay under 20 MB, {name} holds the timeline in steps of {bin}; {note}."
        );
    }
    Ok(())
}

fn temporary_index(path: &Path, part: &PartArgs, totals_only: bool) -> anyhow::Result<TimelineIndex> {
    let (run, scratch) = (part.open(path)?, tempfile::tempfile().map_err(|error| explain(error.into()))?);
    let built = match totals_only {
        true => TimelineIndex::of_totals(&run, scratch).map_err(Error::from),
        false => with_progress("Indexing", |progress| TimelineIndex::build(&run, scratch, progress)),
    };
    built.map_err(explain)
}

/// Sentences on a range that the reader has selected.
pub fn diagnose_range(path: &Path, shown: &PartArgs, from: Nanos, to: Nanos) -> anyhow::Result<Vec<String>> {
    let range = PartArgs::between(from, to).narrow(shown.open(path)?)?;
    let analysis = Analysis::of_timelines(&range, |_| {})?;
    let efficiency = analysis.efficiency.map(|it| {
        let [parallel, balance] = [it.parallel, it.load_balance].map(words::percent);
        format!("The parallel efficiency of all ranks is {parallel} here, and their load balance {balance}.")
    });
    let findings = analysis.findings.iter().map(Finding::text);
    Ok(efficiency.into_iter().chain(findings).chain(verdict(&analysis).map(|(_, text)| text)).collect())
}

fn is_run_data(run: &Path, file: &Path) -> bool {
    let (Ok(run), Ok(file)) = (fs::canonicalize(run), fs::canonicalize(file)) else { return false };
    let is_blocks = file.extension().is_some_and(|extension| extension == layout::BLOCKS_EXTENSION);
    file == run || is_blocks && file.starts_with(run)
}

fn explain(error: Error) -> anyhow::Error {
    let text = harmless(&error.to_string());
    match error {
        Error::Write(_) => anyhow!("{text}, in {} (TMPDIR names another folder)", env::temp_dir().display()),
        Error::Analysis(_) => anyhow!(text),
    }
}
