//! The names of the files in a run's folder.

use std::fs;
use std::path::{Path, PathBuf};

use crate::WorldRank;

/// The extension of files made of blocks.
pub const BLOCKS_EXTENSION: &str = "rsc";
/// The extension of a file with what the running ranks of the file with the same stem have not yet sealed.
pub const LIVE_EXTENSION: &str = "live";
/// Holds the stamp of the job that came first. Each other job has a [folder](job_folder) with files of the same names.
pub const JOB: &str = "job";
pub const SYMBOLS: &str = "symbols.rsc";
/// Says what a replayed or simulated run predicts.
pub const SCENARIO: &str = "scenario.rsc";
/// Holds every rank of a run that one process wrote.
pub const ALL_RANKS: &str = "ranks.rsc";
/// What that process has not yet sealed, and the name under which it begins that file anew.
pub const ALL_RANKS_LIVE: &str = "ranks.live";
pub const ALL_RANKS_DRAFT: &str = ".ranks.live";
/// What `rankscope view` keeps for its next start. It is no part of the run, and can be deleted.
pub const VIEW_INDEX: &str = "view.index";

/// The folder of a job other than the first. Launchers use their ids again, so several jobs may have one `key`.
pub fn job_folder(key: u64, repetition: u32) -> String {
    format!("job-{key:016x}-{repetition}")
}

pub fn is_job_folder(name: &str) -> bool {
    let parts = name.strip_prefix("job-").and_then(|rest| rest.split_once('-'));
    parts.is_some_and(|(key, repetition)| {
        key.len() == 16 && u64::from_str_radix(key, 16).is_ok() && repetition.parse::<u32>().is_ok()
    })
}

/// The run's own folder and those of its later jobs.
pub fn job_folders(run: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(run).into_iter().flatten().flatten();
    let later = entries.filter(|entry| is_job_folder(&entry.file_name().to_string_lossy()));
    [run.to_owned()].into_iter().chain(later.map(|entry| entry.path())).collect()
}

/// Holds the ranks of one host.
pub fn host_file(host: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
    format!("host-{}.{BLOCKS_EXTENSION}", host.replace(|letter| !is_plain(letter), "_"))
}

/// Holds a rank that cannot share its host's file.
pub fn rank_file(rank: WorldRank) -> String {
    format!("rank-{rank}.{BLOCKS_EXTENSION}")
}

/// Whether this is the name of a host's or a rank's file with that extension.
pub fn is_recorders(name: &str, extension: &str) -> bool {
    let stem = name.strip_suffix(extension).and_then(|stem| stem.strip_suffix('.')).unwrap_or_default();
    stem.starts_with("host-") || stem.strip_prefix("rank-").is_some_and(|rank| rank.parse::<u32>().is_ok())
}

/// A remark by the recorder, in plain text. The first process to have it writes it.
pub fn note_file(topic: &str) -> String {
    format!("note-{topic}.txt")
}

/// The same for a remark that the process has also printed.
pub fn warning_file(topic: &str) -> String {
    format!("note-warning-{topic}.txt")
}

pub fn is_warning(name: &str) -> bool {
    is_note(name) && name.starts_with("note-warning-")
}

pub fn is_note(name: &str) -> bool {
    name.starts_with("note-") && name.ends_with(".txt")
}
