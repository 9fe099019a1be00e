//! Writing an opened run, or its symbols, out again.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use super::survey::StoredBlock;
use super::{RankState, Run};
use crate::block::{self, ALL_RANKS, BlockKind};
use crate::privacy::{masked_command, without_homes};
use crate::stored::{Definition, Header, Progress};
use crate::symbols::to_stored;
use crate::wire::{Cursor, Malformed, Wire};
use crate::{Frame, Module, ModuleId, layout};

/// The note by which a reader knows that a packed run's ranks were not lost.
pub(super) const PACKED_WHILE_RUNNING: &str = "this run was packed while its job was running";

impl Run {
    /// Puts `~` for the home folder in every path that a report or an export shows.
    pub fn conceal_homes(&mut self) {
        let locations = self.symbols.values_mut().flatten().flat_map(|at| [&mut at.file, &mut at.function]);
        let scenario = self.scenario.iter_mut().flat_map(|it| it.options.iter_mut().chain([&mut it.machine]));
        let texts = [&mut self.command, &mut self.mpi]
            .into_iter()
            .chain(&mut self.notes)
            .chain(self.damage.iter_mut().map(|damage| &mut damage.what))
            .chain(locations.flatten())
            .chain(scenario);
        texts.for_each(|text| *text = without_homes(text));
    }

    /// Writes the run as one file, with its symbols, its notes and the names of its damage. The file is made to be
    /// sent on, so it holds no secret and no home folder's name.
    pub fn pack(self, out: &mut impl Write) -> io::Result<()> {
        Self::pack_all(vec![self], out)
    }

    /// As [`Self::pack`], for several jobs.
    pub fn pack_all(jobs: Vec<Self>, out: &mut impl Write) -> io::Result<()> {
        let mut start = block::preamble().to_vec();
        for (job, sequence) in jobs.into_iter().flat_map(Self::into_worlds).zip(0..) {
            job.pack_after(std::mem::take(&mut start), out)?;
            block::append(&mut start, BlockKind::NextJob, ALL_RANKS, sequence, &[]);
        }
        out.flush()
    }

    /// Connected worlds are stored apart, as they were recorded, and each gets its share of the symbols.
    fn into_worlds(mut self) -> Vec<Self> {
        let mut worlds = std::mem::take(&mut self.worlds);
        for world in &mut worlds {
            for (frame, locations) in &self.symbols {
                let module = world.modules.iter().position(|it| *it == self.modules[frame.module.index()]);
                let frame = module.map(|module| Frame { module: ModuleId(module as u32), ..*frame });
                world.symbols.extend(frame.map(|frame| (frame, locations.clone())));
            }
        }
        if worlds.is_empty() { vec![self] } else { worlds }
    }

    fn pack_after(mut self, mut bytes: Vec<u8>, out: &mut impl Write) -> io::Result<()> {
        self.conceal_homes();
        self.modules.iter_mut().for_each(conceal_module);
        let is_running = self.ranks.iter().any(|rank| rank.state == RankState::Running);
        if is_running && !self.notes.iter().any(|note| note == PACKED_WHILE_RUNNING) {
            self.notes.push(PACKED_WHILE_RUNNING.into());
        }
        self.append_symbols(&mut bytes);
        for (sequence, note) in (0..).zip(&self.notes) {
            block::append(&mut bytes, BlockKind::Note, ALL_RANKS, sequence, &note.to_bytes());
        }
        for (sequence, damage) in (0..).zip(&self.damage[..self.file_damage]) {
            let payload = (damage.file.clone(), damage.what.clone()).to_bytes();
            block::append(&mut bytes, BlockKind::Damage, ALL_RANKS, sequence, &payload);
        }
        if let Some(network) = &self.network {
            block::append(&mut bytes, BlockKind::Network, ALL_RANKS, 0, &network.to_bytes());
        }
        self.scenario.iter().for_each(|scenario| scenario.append_block(&mut bytes));
        out.write_all(&bytes)?;
        let of_ranks = self.ranks.iter().map(|rank| &rank.blocks).flat_map(|blocks| {
            let sequences =
                [&blocks.definitions, &blocks.timeline, &blocks.sample_definitions, &blocks.samples]
                    .into_iter()
                    .flat_map(|kind| kind.values());
            blocks.header.iter().chain(sequences).chain(&blocks.progress[0])
        });
        for block in self.shared_blocks.iter().chain(of_ranks) {
            self.load_concealed(block, &mut bytes)?;
            out.write_all(&bytes)?;
        }
        Ok(())
    }

    /// Puts a block into `bytes`, rewritten if it holds paths. One that makes no sense stays as it is, so that the
    /// packed run names the same damage.
    fn load_concealed(&self, block: &StoredBlock, bytes: &mut Vec<u8>) -> io::Result<()> {
        let payload = match block.head.kind {
            Some(BlockKind::Header) => block.parse(&self.files, concealed_header).ok(),
            Some(BlockKind::Definitions | BlockKind::SampleDefinitions) => {
                block.parse(&self.files, concealed_definitions).ok()
            }
            Some(BlockKind::Progress) => block.parse(&self.files, concealed_progress).ok(),
            _ => None,
        };
        let Some((kind, payload)) = block.head.kind.zip(payload) else {
            return block.load(&self.files, bytes).map_err(io::Error::other);
        };
        bytes.clear();
        block::append(bytes, kind, block.head.rank, block.head.sequence, &payload);
        Ok(())
    }

    /// Stores [`Self::symbols`] in the run's folder, in place of those that are there.
    pub fn save_symbols(&self) -> io::Result<()> {
        // The name keeps readers away from a half-written file.
        let draft = self.folder.join(format!(".symbols-{}", std::process::id()));
        let mut bytes = block::preamble().to_vec();
        self.append_symbols(&mut bytes);
        let saved = fs::write(&draft, bytes)
            .map(|()| self.files.last().into_iter().for_each(|model| copy_mode(model, &draft)))
            .and_then(|()| fs::rename(&draft, self.folder.join(layout::SYMBOLS)));
        if saved.is_err() {
            let _ = fs::remove_file(&draft);
        }
        saved
    }

    fn append_symbols(&self, bytes: &mut Vec<u8>) {
        let payload = to_stored(&self.symbols, &self.modules).to_bytes();
        block::append(bytes, BlockKind::Symbols, ALL_RANKS, 0, &payload);
    }
}

fn conceal_module(module: &mut Module) {
    module.path = without_homes(&module.path);
}

fn concealed_header(payload: &[u8]) -> Result<Vec<u8>, Malformed> {
    let header = Header::from_bytes(payload)?;
    let command = without_homes(&masked_command(header.command.split(' ')));
    Ok(Header { command, mpi: without_homes(&header.mpi), ..header }.to_bytes())
}

fn concealed_definitions(payload: &[u8]) -> Result<Vec<u8>, Malformed> {
    let (mut input, mut concealed) = (Cursor(payload), Vec::new());
    while !input.is_empty() {
        let mut definition = Definition::take(&mut input)?;
        if let Definition::Module(_, module) = &mut definition {
            conceal_module(module);
        }
        definition.put(&mut concealed);
    }
    Ok(concealed)
}

fn concealed_progress(payload: &[u8]) -> Result<Vec<u8>, Malformed> {
    let progress = Progress::from_bytes(payload)?;
    Ok(Progress { fault: progress.fault.as_deref().map(without_homes), ..progress }.to_bytes())
}

/// Makes the symbols as private as the rest of the run, where the file system has modes.
fn copy_mode(model: &Path, file: &Path) {
    let _ = fs::metadata(model).and_then(|model| fs::set_permissions(file, model.permissions()));
}
