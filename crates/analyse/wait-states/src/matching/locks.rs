//! Which release of a lock a call waited for.
//!
//! MPI may take a lock in any call of the epoch, and gives it up at some moment inside the unlock. So a
//! release is noted at both ends of that call, and every call of an epoch asks about its own duration.

use rankscope_format::{CommId, Nanos, WorldRank};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{MatchOutcome, MatchReplies};
use crate::TimedCall;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum LockNote {
    /// Due at `exit`. A `target` of `None` is all of them.
    Question {
        window: CommId,
        target: Option<WorldRank>,
        exclusive: bool,
        call: TimedCall,
        exit: Nanos,
        /// The exit of the call that opened the epoch, unless this is that call.
        locked: Option<Nanos>,
        pending_op: u32,
    },
    /// Due at `unlock.enter`, which is the entry or the exit of that call.
    Release { window: CommId, target: Option<WorldRank>, exclusive: bool, release: LockRelease },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct LockRelease {
    pub unlock: TimedCall,
    /// The entry and the exit of the unlock.
    pub began: Nanos,
    pub ended: Nanos,
    /// The exit of the call that opened the epoch.
    pub locked: Nanos,
}

impl LockRelease {
    /// Whether its epoch can have held up a later call of one that was opened at `locked`.
    fn came_before(&self, locked: Nanos, call: TimedCall, exit: Nanos) -> bool {
        self.locked <= locked || self.locked <= call.enter && self.ended <= exit
    }
}

/// Those that may conflict with a question.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum LockConflicts {
    Exclusive(WorldRank),
    Shared(WorldRank),
    /// Of any target.
    AnyExclusive,
    SharedAll,
}

/// How many of the latest releases of each kind are kept. A question passes over its own rank's, and
/// those that overtook it while it was returning.
const KEPT: usize = 8;

#[derive(Default)]
pub struct LockMatcher {
    releases: FxHashMap<(CommId, LockConflicts), Vec<LockRelease>>,
}

impl LockMatcher {
    pub fn take(&mut self, note: &LockNote, replies: &mut MatchReplies) {
        match *note {
            LockNote::Release { window, target, exclusive, release } => {
                let kinds: &[LockConflicts] = match target {
                    Some(target) if exclusive => {
                        &[LockConflicts::Exclusive(target), LockConflicts::AnyExclusive]
                    }
                    Some(target) => &[LockConflicts::Shared(target)],
                    None => &[LockConflicts::SharedAll],
                };
                for &kind in kinds {
                    let latest = self.releases.entry((window, kind)).or_default();
                    if latest.len() == KEPT {
                        latest.remove(0);
                    }
                    latest.push(release);
                }
            }
            LockNote::Question { window, target, exclusive, call, exit, locked, pending_op } => {
                let conflicts: &[LockConflicts] = match target {
                    Some(target) if exclusive => &[
                        LockConflicts::Exclusive(target),
                        LockConflicts::Shared(target),
                        LockConflicts::SharedAll,
                    ],
                    Some(target) => &[LockConflicts::Exclusive(target)],
                    None => &[LockConflicts::AnyExclusive],
                };
                let releases =
                    conflicts.iter().filter_map(|&kind| self.releases.get(&(window, kind))).flatten();
                let holder = releases
                    .filter(|release| release.unlock.rank != call.rank && release.unlock.enter > call.enter)
                    .filter(|release| locked.is_none_or(|locked| release.came_before(locked, call, exit)))
                    // An unlock that began during the call ends the wait as it begins.
                    .filter(|release| release.began <= call.enter || release.began == release.unlock.enter)
                    .map(|release| release.unlock)
                    .max();
                replies.answer(
                    call,
                    Some(pending_op),
                    holder.map_or(MatchOutcome::Independent, MatchOutcome::Partner),
                    false,
                );
            }
        }
    }
}
