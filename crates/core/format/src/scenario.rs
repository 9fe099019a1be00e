//! What a replayed or simulated run is a prediction of.

use std::path::Path;
use std::{fs, io};

use crate::block::{self, ALL_RANKS, BlockKind};
use crate::layout;
use crate::wire::{Wire, wire_struct};

wire_struct! {
    /// The machine and the options that a prediction was made for.
    #[derive(Clone, Debug, PartialEq, Eq)]
    pub struct Scenario {
        /// A phrase, such as `4 hosts of cluster.xml`.
        pub machine: String,
        /// The options that shape the result, each with its value: `--latency 2us`.
        pub options: Vec<String>,
    }
}

impl Scenario {
    /// Adds this to the run that is being made in `folder`.
    pub fn store(&self, folder: &Path) -> io::Result<()> {
        let mut bytes = block::preamble().to_vec();
        self.append_block(&mut bytes);
        fs::write(folder.join(layout::SCENARIO), bytes)
    }

    pub(crate) fn append_block(&self, bytes: &mut Vec<u8>) {
        block::append(bytes, BlockKind::Scenario, ALL_RANKS, 0, &self.to_bytes());
    }
}
