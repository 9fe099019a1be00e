//! The folder that a job records into: making it, clearing it, and waiting for it to be whole.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rankscope_format::layout::{self, BLOCKS_EXTENSION, LIVE_EXTENSION, is_note};

/// How long to wait for another process that shows no progress. It may have been killed.
const PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(10);

#[derive(Debug, thiserror::Error)]
pub enum Unusable {
    #[error("{0} already exists; choose another name with -o, or replace the run with --force")]
    Exists(PathBuf),
    #[error(
        "{0} exists and is not a run's folder, so rankscope leaves it alone; choose another name with -o"
    )]
    NotARun(PathBuf),
    /// The disk's fault, not the command line's: the job should still run.
    #[error("cannot write to {0}: {1}")]
    Disk(PathBuf, io::Error),
}

/// Makes `rankscope-1`, or the number after the highest in the working folder.
pub fn create_numbered() -> Result<PathBuf, Unusable> {
    let taken = names(".".as_ref());
    let highest = taken.iter().filter_map(|name| name.strip_prefix("rankscope-")?.parse::<u32>().ok()).max();
    let mut number = u64::from(highest.unwrap_or(0));
    loop {
        number += 1;
        let run = PathBuf::from(format!("rankscope-{number}"));
        match create(&run, false) {
            Err(Unusable::Exists(_) | Unusable::NotARun(_)) => continue,
            outcome => return outcome.map(|()| run),
        }
    }
}

/// Makes the folder for a job that is about to start.
pub fn create(run: &Path, force: bool) -> Result<(), Unusable> {
    let disk = |error| Unusable::Disk(run.into(), error);
    if let Some(parent) = run.parent() {
        fs::create_dir_all(parent).map_err(disk)?;
    }
    match fs::create_dir(run) {
        Ok(()) => {}
        Err(_) if run.symlink_metadata().is_ok() && !is_run(run) => {
            return Err(Unusable::NotARun(run.into()));
        }
        Err(_) if run.exists() && force => clear(run).map_err(disk)?,
        Err(_) if run.exists() => return Err(Unusable::Exists(run.into())),
        Err(error) => return Err(disk(error)),
    }
    probe(run).map_err(|error| {
        let _ = fs::remove_dir(run);
        disk(error)
    })
}

/// Makes the folder, or joins the other ranks in it.
///
/// It refuses nothing that it finds, since ranks would not all find the same and a job hangs if some exit.
/// The recorder overwrites no file, and warns of an earlier run.
pub fn join(run: &Path, rank: u32, force: bool) -> Result<(), Unusable> {
    let disk = |error| Unusable::Disk(run.into(), error);
    fs::create_dir_all(run).map_err(disk)?;
    // Only one rank clears, or a late one would delete what an early one has written. The others are held
    // by `MPI_Init` until it has; the wait is for programs that start with a session, which holds nobody.
    if force && has_ranks(run) {
        if rank == 0 {
            clear(run).map_err(disk)?;
        } else {
            wait_for_zero(|| usize::from(run.join(layout::JOB).exists()));
        }
    }
    Ok(())
}

/// Waits until each rank's keeper has written all it has. Returns how many never did.
pub fn await_keepers(run: &Path) -> usize {
    wait_for_zero(|| names(run).iter().filter(|name| is_rank_file(name, LIVE_EXTENSION)).count())
}

pub fn has_ranks(run: &Path) -> bool {
    names(run).iter().any(|name| name == layout::ALL_RANKS || is_rank_file(name, BLOCKS_EXTENSION))
}

/// Removes a run that has no ranks, so that the next attempt can have its name.
pub fn discard(run: &Path) {
    let _ = clear(run).and_then(|()| fs::remove_dir(run));
}

/// Only a rank's file proves it: a `job` or a note could be the user's own.
fn is_run(run: &Path) -> bool {
    run.is_dir() && (has_ranks(run) || names(run).is_empty())
}

/// Deletes the run's files and leaves any others. `job` goes last: waiting ranks take that as the signal.
fn clear(run: &Path) -> io::Result<()> {
    let mut ours: Vec<String> = names(run).into_iter().filter(|name| is_ours(name)).collect();
    ours.sort_by_key(|name| name == layout::JOB);
    ours.iter().try_for_each(|name| fs::remove_file(run.join(name)))
}

/// A folder can be made on a disk that has no room for a byte.
fn probe(run: &Path) -> io::Result<()> {
    tempfile::tempfile_in(run)?.write_all(&[0; 4096])
}

fn is_ours(name: &str) -> bool {
    [layout::JOB, layout::SYMBOLS, layout::ALL_RANKS, layout::VIEW_INDEX].contains(&name)
        || is_rank_file(name, BLOCKS_EXTENSION)
        || is_rank_file(name, LIVE_EXTENSION)
        || is_note(name)
}

fn is_rank_file(name: &str, extension: &str) -> bool {
    let parts = name.strip_prefix("rank-").and_then(|rest| rest.split_once('.'));
    parts.is_some_and(|(rank, found)| found == extension && rank.parse::<u32>().is_ok())
}

pub fn names(dir: &Path) -> Vec<String> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
}

/// Polls until `count` is zero or has stopped falling, and returns its last value.
fn wait_for_zero(count: impl Fn() -> usize) -> usize {
    let (mut lowest, mut since) = (usize::MAX, Instant::now());
    loop {
        let now = count();
        if now < lowest {
            (lowest, since) = (now, Instant::now());
        }
        if now == 0 || since.elapsed() > PATIENCE {
            return now;
        }
        // Backing off spares a shared file system the polls of thousands of ranks.
        thread::sleep(POLL + since.elapsed() / 4);
    }
}
