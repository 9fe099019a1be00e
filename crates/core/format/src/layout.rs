//! The names of the files in a run's folder.

use crate::WorldRank;

/// The extension of files made of blocks.
pub const BLOCKS_EXTENSION: &str = "rsc";
pub const SAMPLES_EXTENSION: &str = "samples.rsc";
/// The extension of a file with what a running rank has not yet sealed.
pub const LIVE_EXTENSION: &str = "live";
/// Holds the stamp of the job that came first. Ranks of other jobs stay out.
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

pub fn rank_file(rank: WorldRank) -> String {
    format!("rank-{rank}.{BLOCKS_EXTENSION}")
}

/// Holds the samples of a rank, which its flush daemon writes.
pub fn samples_file(rank: WorldRank) -> String {
    format!("rank-{rank}.{SAMPLES_EXTENSION}")
}

pub fn live_file(rank: WorldRank) -> String {
    format!("rank-{rank}.{LIVE_EXTENSION}")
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
