//! The keys of communicators and windows, at which all members arrive without communicating.

use rankscope_format::{Communicator, Group};
use rustc_hash::{FxBuildHasher, FxHashMap};

/// How the members of a new communicator or window know that they mean the same one.
#[derive(Clone, Copy)]
pub enum CommLineage {
    /// It comes of the `number`th call that made a communicator or window from the one with the key `parent`.
    Child { parent: u64, number: u64, is_window: bool },
    /// Its members share no parent, and agree only on who they are and on this tag.
    Orphan { tag: u64 },
}

#[derive(Default)]
pub struct CommKeys {
    /// How many orphans have had each combination of members and tag.
    siblings: FxHashMap<u64, u64>,
}

impl CommKeys {
    pub const fn new() -> Self {
        Self { siblings: FxHashMap::with_hasher(FxBuildHasher) }
    }

    /// The same from both sides of an intercommunicator. The members tell apart the results of one split.
    pub fn next(&mut self, lineage: CommLineage, local: &Group, remote: Option<&Group>) -> u64 {
        let members = local.fingerprint().wrapping_add(remote.map_or(0, Group::fingerprint));
        match lineage {
            CommLineage::Child { parent, number, is_window } => {
                Communicator::derive_key(parent, &[number, members, is_window.into()])
            }
            CommLineage::Orphan { tag } => {
                let family = Communicator::derive_key(tag, &[members]);
                let siblings = self.siblings.entry(family).or_default();
                *siblings += 1;
                Communicator::derive_key(family, &[*siblings])
            }
        }
    }
}
