//! Writing an opened run, or its symbols, out again.

use std::fs;
use std::io::{self, Write};

use super::Run;
use crate::block::{self, ALL_RANKS, Kind};
use crate::layout;
use crate::symbols::to_stored;
use crate::wire::Wire;

impl Run {
    /// Writes the run as one file, with its symbols, its notes and the names of its damage.
    pub fn pack(&self, out: &mut impl Write) -> io::Result<()> {
        let mut bytes = self.symbols_file();
        for (sequence, note) in (0..).zip(&self.notes) {
            block::append(&mut bytes, Kind::Note, ALL_RANKS, sequence, &note.to_bytes());
        }
        for (sequence, damage) in (0..).zip(&self.damage[..self.file_damage]) {
            let payload = (damage.file.clone(), damage.what.clone()).to_bytes();
            block::append(&mut bytes, Kind::Damage, ALL_RANKS, sequence, &payload);
        }
        if let Some(network) = &self.network {
            block::append(&mut bytes, Kind::Network, ALL_RANKS, 0, &network.to_bytes());
        }
        out.write_all(&bytes)?;
        let of_ranks = self.ranks.iter().map(|rank| &rank.blocks).flat_map(|blocks| {
            let sequences = blocks.definitions.values().chain(blocks.timeline.values());
            blocks.header.iter().chain(sequences).chain(&blocks.progress[0])
        });
        for block in self.shared_blocks.iter().chain(of_ranks) {
            block.load(&self.files, &mut bytes).map_err(io::Error::other)?;
            out.write_all(&bytes)?;
        }
        out.flush()
    }

    /// Stores [`Self::symbols`] in the run's folder, in place of those that are there.
    pub fn save_symbols(&self) -> io::Result<()> {
        // The name keeps readers away from a half-written file.
        let draft = self.path.join(format!(".symbols-{}", std::process::id()));
        let saved = fs::write(&draft, self.symbols_file())
            .and_then(|()| fs::rename(&draft, self.path.join(layout::SYMBOLS)));
        if saved.is_err() {
            let _ = fs::remove_file(&draft);
        }
        saved
    }

    fn symbols_file(&self) -> Vec<u8> {
        let mut bytes = block::preamble().to_vec();
        block::append(
            &mut bytes,
            Kind::Symbols,
            ALL_RANKS,
            0,
            &to_stored(&self.symbols, &self.modules).to_bytes(),
        );
        bytes
    }
}
