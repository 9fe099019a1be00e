//! What the return addresses of a run's sites stand for, kept in the run so that a copy needs no binaries.

use std::collections::BTreeMap;

use crate::wire::wire_struct;
use crate::{Frame, Module};

wire_struct! {
    /// A place in the source, as far as the module's symbols and debug information tell.
    #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
    pub struct Location {
        /// Demangled.
        pub function: Option<String>,
        pub file: Option<String>,
        pub line: Option<u32>,
    }
}

impl Location {
    pub fn in_script(file: &str, frame: Frame, function: String) -> Self {
        Self { function: Some(function), file: Some(file.into()), line: Some(frame.address as u32) }
    }
}

/// For each frame that has been looked up, the place of the call and then the places where that code
/// was inlined. The list is empty if the module has nothing to say about the frame.
pub type Symbols = BTreeMap<Frame, Vec<Location>>;

/// The payload of a symbols block. It names modules in full, as it belongs to no rank.
pub(crate) type StoredSymbols = Vec<(Module, Vec<(u64, Vec<Location>)>)>;

pub(crate) fn to_stored(symbols: &Symbols, modules: &[Module]) -> StoredSymbols {
    let mut stored: StoredSymbols = modules.iter().map(|module| (module.clone(), Vec::new())).collect();
    for (frame, locations) in symbols {
        stored[frame.module.index()].1.push((frame.address, locations.clone()));
    }
    stored
}
