//! What is in a run's folder, and waiting for it to be whole.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rankscope_format::layout::{self, BLOCKS_EXTENSION, LIVE_EXTENSION, is_recorders};
use rankscope_format::{Run, orphaned_live_files};

/// How long to wait for another process that shows no progress. It may have been killed.
const PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(10);

/// Waits until each rank's flush daemon has written all it has, or is dead. Returns how many are still at work.
pub fn await_flush_daemons(jobs: &[PathBuf]) -> usize {
    wait_for_zero(|| {
        let files: Vec<_> = jobs.iter().flat_map(|job| live_files(job)).collect();
        files.len() - orphaned_live_files(files).len()
    })
}

fn live_files(run: &Path) -> Vec<PathBuf> {
    names(run).iter().filter(|name| is_recorders(name, LIVE_EXTENSION)).map(|name| run.join(name)).collect()
}

pub fn has_ranks(run: &Path) -> bool {
    let mut names = layout::job_folders(run).into_iter().flat_map(|job| names(&job));
    names.any(|name| name == layout::ALL_RANKS || is_recorders(&name, BLOCKS_EXTENSION))
}

/// Whether the folder has ranks of a job that is over. Every rank of a job asks this, so it looks at one flush daemon only.
pub fn holds_earlier_job(run: &Path) -> bool {
    has_ranks(run) && live_files(run).pop().is_none_or(|file| !orphaned_live_files([file]).is_empty())
}

/// Whether every rank of every job finalized and every block is intact.
pub fn is_complete(run: &Path) -> bool {
    Run::open_all(run).is_ok_and(|jobs| jobs.iter().all(Run::is_complete))
}

pub fn is_ours(name: &str) -> bool {
    use layout::{ALL_RANKS, ALL_RANKS_DRAFT, ALL_RANKS_LIVE, JOB, SCENARIO, SYMBOLS, VIEW_INDEX, is_note};
    [JOB, SYMBOLS, SCENARIO, ALL_RANKS, ALL_RANKS_LIVE, ALL_RANKS_DRAFT, VIEW_INDEX].contains(&name)
        || is_recorders(name, BLOCKS_EXTENSION)
        || is_recorders(name, LIVE_EXTENSION)
        || is_note(name)
        || layout::is_job_folder(name)
}

pub fn names(dir: &Path) -> Vec<String> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
}

/// Polls until `count` is zero or has stopped falling, and returns its last value.
pub fn wait_for_zero(count: impl Fn() -> usize) -> usize {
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
