//! What `view` and `report --html` share: a run's index.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::{env, fs};

use anyhow::{Context, anyhow, ensure};
use rankscope_analysis::findings::Finding;
use rankscope_analysis::{Analysis, timeline_calls, words};
use rankscope_format::{Nanos, Run, layout};
use rankscope_report::text::{harmless, verdict};
use rankscope_view::{Error, IndexBuilder, IndexPlan, IndexStore, PageDetail, TimelineIndex, write_page};

use crate::output_file::OutputFile;
use crate::part::PartArgs;
use crate::reading::with_progress;
use crate::workers::WorkerArgs;
use crate::{interruption, say};

/// A run of up to this many calls gets an index with all of them, in under a second, which is not kept.
const WHOLE_CALLS: u64 = 500_000;
/// The same for a one-file page, which may have room for so many.
const WHOLE_CALLS_IN_A_FILE: u64 = 2_000_000;

fn store(run: &Path) -> IndexStore {
    let cache = crate::cache::own_folder().map(|folder| folder.join("views"));
    IndexStore::new(run, cache.as_deref())
}

/// Makes the index for later views.
pub fn index_only(path: &Path, arguments: (&PartArgs, &WorkerArgs)) -> anyhow::Result<()> {
    first_index(path, arguments, false, |_| {})?;
    if store(path).find().is_none() {
        say("no index is kept of a short run or a running job, nor one that is larger than its run");
    }
    Ok(())
}

/// What `view` serves first, and what makes the index if that is only a preview.
pub fn first_index(
    path: &Path,
    (part, workers): (&PartArgs, &WorkerArgs),
    may_preview: bool,
    finish: impl Fn(&mut TimelineIndex) + Send + 'static,
) -> anyhow::Result<(TimelineIndex, Option<IndexBuilder>)> {
    let store = (*part == PartArgs::default()).then(|| store(path));
    let finished = |mut index| {
        finish(&mut index);
        (index, None)
    };
    if let Some(index) = store.as_ref().and_then(|store| kept(store, path)) {
        return Ok(finished(index));
    }
    let interrupted = store.clone();
    interruption::remove_drafts_and(move || interrupted.iter().for_each(IndexStore::remove_drafts))?;
    let glance = (may_preview && part.is_whole_job() && workers.launcher.is_empty())
        .then(|| rankscope_symbols::open_hastily(path, part.job).ok())
        .flatten();
    let Some(glance) = glance.filter(|run| timeline_calls(run) > WHOLE_CALLS) else {
        let run = part.open(path)?;
        return with_progress("Indexing", |progress| build(run, WHOLE_CALLS, workers, store, progress))
            .map(finished);
    };
    let preview = tempfile::tempfile().and_then(|file| TimelineIndex::preview(&glance, file));
    let (path, part, workers) = (path.to_owned(), part.clone(), workers.clone());
    let builder = move |progress: &mut (dyn FnMut(f64) + Send)| {
        let built = in_background(|| build(part.open(&path)?, WHOLE_CALLS, &workers, store, progress));
        let mut index = built.map_err(|error| format!("{error:#}")).inspect_err(|error| say(error))?;
        finish(&mut index);
        Ok(index)
    };
    Ok((preview.map_err(|error| explain(error.into()))?, Some(Box::new(builder))))
}

/// Works on threads that give way to the server and to the browser.
fn in_background<T: Send>(work: impl FnOnce() -> anyhow::Result<T> + Send) -> anyhow::Result<T> {
    // SAFETY: the call takes no pointers, and on Linux concerns only its own thread.
    let give_way = |_| _ = unsafe { libc::nice(10) };
    // One of them feeds the observer.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(rayon::current_num_threads() + 1);
    pool.start_handler(give_way).build()?.install(work)
}

fn kept(store: &IndexStore, path: &Path) -> Option<TimelineIndex> {
    let (mut index, path) = (store.find()?, path.to_owned());
    index.take_detail_from(Box::new(move || Run::open(&path).map(Arc::new).map_err(io::Error::other)));
    Some(index)
}

/// An index that has every call of a run with up to `whole_calls`. That of a longer run goes into the `store`.
fn build(
    run: Run,
    whole_calls: u64,
    workers: &WorkerArgs,
    store: Option<IndexStore>,
    progress: &mut dyn FnMut(f64),
) -> anyhow::Result<TimelineIndex> {
    let (plan, run) = (IndexPlan::whole_up_to(whole_calls, &run), Arc::new(run));
    let plan = if store.is_none() { plan.sharpened() } else { plan };
    let finished = if plan.is_whole() { None } else { workers.run(&run, Some(plan))? };
    let mut write = |file| match &finished {
        Some(finished) => finished.index(&run, plan, file),
        None => TimelineIndex::build(&run, plan, file, progress),
    };
    let built = match store.filter(|_| !plan.is_whole()) {
        Some(store) => store.keep(&run, write),
        None => tempfile::tempfile().map_err(Error::from).and_then(&mut write),
    };
    let mut index = built.map_err(explain)?;
    index.take_detail_from(Box::new(move || Ok(run.clone())));
    Ok(index)
}

/// Writes the one-file page. It leaves no index behind.
pub fn write(
    path: &Path,
    (part, workers): (&PartArgs, &WorkerArgs),
    file: &Path,
    totals_only: bool,
    with_source: bool,
    force: bool,
) -> anyhow::Result<()> {
    let name = harmless(&file.to_string_lossy());
    ensure!(!is_run_data(path, file), "{name} is part of the run; name another file for the page");
    let output = OutputFile::claim(file, force)?;

    let run = part.open(path)?;
    let may_be_kept = *part == PartArgs::default() && timeline_calls(&run) > WHOLE_CALLS_IN_A_FILE;
    let mut index = match may_be_kept.then(|| kept(&store(path), path)).flatten() {
        _ if totals_only => tempfile::tempfile()
            .and_then(|file| TimelineIndex::of_totals(&run, file))
            .map_err(|error| explain(error.into()))?,
        Some(kept) => kept,
        None => {
            with_progress("Indexing", |progress| build(run, WHOLE_CALLS_IN_A_FILE, workers, None, progress))?
        }
    };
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
