//! Which release of a lock a call waited for.
//!
//! MPI may take a lock in any call of the epoch, and gives it up at some moment inside the unlock. So a
//! release is noted at both ends of that call, and every call of an epoch asks about its own duration.

use rankscope_format::{CommId, Nanos, WorldRank};
use rustc_hash::FxHashMap;

use super::{Outcome, Replies};
use crate::Call;

#[derive(Clone, Copy)]
pub enum LockNote {
    /// Due at `exit`. A `target` of `None` is all of them.
    Question {
        window: CommId,
        target: Option<WorldRank>,
        exclusive: bool,
        call: Call,
        exit: Nanos,
        /// The exit of the call that opened the epoch, unless this is that call.
        locked: Option<Nanos>,
        ticket: u32,
    },
    /// Due at `unlock.enter`, which is the entry or the exit of that call.
    Release { window: CommId, target: Option<WorldRank>, exclusive: bool, release: Release },
}

#[derive(Clone, Copy)]
pub struct Release {
    pub unlock: Call,
    /// The entry and the exit of the unlock.
    pub began: Nanos,
    pub ended: Nanos,
    /// The exit of the call that opened the epoch.
    pub locked: Nanos,
}

impl Release {
    /// Whether its epoch can have held up a later call of one that was opened at `locked`.
    fn came_before(&self, locked: Nanos, call: Call, exit: Nanos) -> bool {
        self.locked <= locked || self.locked <= call.enter && self.ended <= exit
    }
}

/// Those that may conflict with a question.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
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
pub struct Locks {
    releases: FxHashMap<(CommId, Kind), Vec<Release>>,
}

impl Locks {
    pub fn take(&mut self, note: &LockNote, replies: &mut Replies) {
        match *note {
            LockNote::Release { window, target, exclusive, release } => {
                let kinds: &[Kind] = match target {
                    Some(target) if exclusive => &[Kind::Exclusive(target), Kind::AnyExclusive],
                    Some(target) => &[Kind::Shared(target)],
                    None => &[Kind::SharedAll],
                };
                for &kind in kinds {
                    let latest = self.releases.entry((window, kind)).or_default();
                    if latest.len() == KEPT {
                        latest.remove(0);
                    }
                    latest.push(release);
                }
            }
            LockNote::Question { window, target, exclusive, call, exit, locked, ticket } => {
                let conflicts: &[Kind] = match target {
                    Some(target) if exclusive => {
                        &[Kind::Exclusive(target), Kind::Shared(target), Kind::SharedAll]
                    }
                    Some(target) => &[Kind::Exclusive(target)],
                    None => &[Kind::AnyExclusive],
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
                    Some(ticket),
                    holder.map_or(Outcome::Independent, Outcome::Partner),
                    false,
                );
            }
        }
    }
}
