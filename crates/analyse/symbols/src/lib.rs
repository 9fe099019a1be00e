//! Turns a run's return addresses into functions, files and lines.
#![forbid(unsafe_code)]

mod elf;
mod names;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rankscope_format::{Frame, Module, ModuleId, OpenError, RankState, Run, privacy};

use elf::ModuleSymbols;

/// Opens a run and resolves the symbols that it lacks. It stores them too, unless the job is still running
/// or the folder is not writable. A binary that cannot be used adds a note, and is tried again next time.
/// Home folders are concealed, as whatever is made of the run may be sent on.
pub fn open(path: &Path) -> Result<Run, OpenError> {
    open_job(path, None)
}

/// As [`open`], for the job with this number or else the one with the most core-seconds.
pub fn open_job(path: &Path, number: Option<u32>) -> Result<Run, OpenError> {
    Ok(with_symbols(Run::open_job(path, number)?, &mut Vec::new()))
}

/// As [`open_job`], by [`Run::open_hastily`].
pub fn open_hastily(path: &Path, number: Option<u32>) -> Result<Run, OpenError> {
    let mut run = Run::open_hastily(path, number)?;
    // Symbols that were stored now would lack those of the samples.
    resolve(&mut run, &mut Vec::new());
    run.conceal_homes();
    Ok(run)
}

/// As [`open`], for every job.
pub fn open_all(path: &Path) -> Result<Vec<Run>, OpenError> {
    let mut binaries = Vec::new();
    Ok(Run::open_all(path)?.into_iter().map(|job| with_symbols(job, &mut binaries)).collect())
}

/// The binaries that have been read. The steps of a script mostly share theirs.
type OpenBinaries = Vec<(Module, ModuleSymbols)>;

fn with_symbols(mut run: Run, binaries: &mut OpenBinaries) -> Run {
    let known = run.symbols.len();
    let notes = resolve(&mut run, binaries);
    let running = run.ranks.iter().any(|rank| rank.state == RankState::Running);
    if run.symbols.len() > known && !running && run.path.is_dir() {
        // Someone else's run, or one on a full disk, still deserves its report.
        let _ = run.save_symbols();
    }
    run.conceal_homes();
    let notes = notes.iter().map(|note| privacy::without_homes(note));
    let fresh: Vec<_> = notes.filter(|note| !run.notes.contains(note)).collect();
    run.notes.extend(fresh);
    run
}

/// Resolves a run's symbols while its binaries are at hand, and keeps them in its folder.
pub fn store_symbols(path: &Path) -> Result<(), OpenError> {
    open_all(path).map(drop)
}

/// Returns a sentence for each module that could not be used.
fn resolve(run: &mut Run, binaries: &mut OpenBinaries) -> Vec<String> {
    let mut wanted = BTreeMap::<ModuleId, BTreeSet<u64>>::new();
    for frame in
        run.sites.iter().flat_map(|site| &site.frames).chain(run.stacks.iter().map(|node| &node.frame))
    {
        // The names in brackets are no files.
        if !run.symbols.contains_key(frame) && !run.modules[frame.module.index()].path.starts_with('[') {
            wanted.entry(frame.module).or_default().insert(frame.address);
        }
    }
    let mut notes = Vec::new();
    for (module, addresses) in wanted {
        let described = &run.modules[module.index()];
        let known = binaries.iter().position(|(known, _)| known == described).map(Ok);
        let index = known.unwrap_or_else(|| {
            let opened = ModuleSymbols::open(described, run.started_unix_ns);
            opened.map(|lookup| binaries.push((described.clone(), lookup))).map(|()| binaries.len() - 1)
        });
        match index.map(|index| &binaries[index].1) {
            Ok(lookup) => run.symbols.extend(addresses.into_iter().map(|address| {
                // A return address may belong to the next line, or even to the next function.
                (Frame { module, address }, lookup.locations(address.saturating_sub(1)))
            })),
            Err(why) => notes.push(format!(
                "{} {why}, so its call sites and functions are shown as addresses",
                described.path
            )),
        }
    }
    notes
}
