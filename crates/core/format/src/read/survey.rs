//! The first pass over a run's files: which intact blocks there are, and whose.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use super::scan::{BlockScanner, ScanItem};
use super::{Damage, OpenError};
use crate::block::{BlockHead, BlockKind, HEAD_LEN, VERSION};
use crate::dropped::DroppedRange;
use crate::wire::{Malformed, Wire};
use crate::{NetworkProfile, Scenario, layout};

/// How much of a note is read.
const NOTE_LIMIT: u64 = 4096;
/// How many damaged places in one file are named singly.
const PLACES_NAMED: usize = 10;

/// An intact block.
#[derive(Clone)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct StoredBlock {
    pub head: BlockHead,
    /// An index into the run's files.
    pub file: usize,
    pub offset: u64,
    /// Present if it stands for timeline blocks that were dropped.
    pub dropped: Option<DroppedRange>,
    /// All its bytes, unless it is a sealed block of events or samples, which is read again when needed.
    pub held: Option<Vec<u8>>,
}

impl StoredBlock {
    /// The number of the first timeline block that it is, or stands for.
    pub fn first(&self) -> u32 {
        self.dropped.map_or(self.head.sequence, |range| range.first.min(self.head.sequence))
    }

    /// Puts the whole block, head included, into `out`.
    pub fn load(&self, files: &[PathBuf], out: &mut Vec<u8>) -> Result<(), OpenError> {
        if let Some(held) = &self.held {
            out.clone_from(held);
            return Ok(());
        }
        out.resize(self.head.block_len(), 0);
        let path = &files[self.file];
        let read = File::open(path).and_then(|file| file.read_exact_at(out, self.offset)).and_then(|()| {
            let same = self.head.matches(&out[HEAD_LEN..]);
            if same { Ok(()) } else { Err(io::Error::other("it changed while it was being read")) }
        });
        read.map_err(|cause| OpenError::Io { path: path.clone(), cause })
    }

    /// Up to `len` bytes, unchecked.
    pub fn start_of_payload(&self, files: &[PathBuf], len: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; len.min(self.head.len as usize)];
        match &self.held {
            _ if self.head.compressed => return None,
            Some(held) => bytes = held[HEAD_LEN..][..bytes.len()].to_vec(),
            None => File::open(&files[self.file])
                .ok()?
                .read_exact_at(&mut bytes, self.offset + HEAD_LEN as u64)
                .ok()?,
        }
        Some(bytes)
    }

    /// Applies `read` to the payload of a block other than a timeline.
    pub fn parse<T>(
        &self,
        files: &[PathBuf],
        read: impl FnOnce(&[u8]) -> Result<T, Malformed>,
    ) -> Result<T, Damage> {
        let stored = self.held.as_ref().map_or(&[][..], |held| &held[HEAD_LEN..]);
        self.head.expand(stored).and_then(|payload| read(&payload)).map_err(|cause| self.damage(files, cause))
    }

    pub fn damage(&self, files: &[PathBuf], cause: Malformed) -> Damage {
        in_file(&files[self.file], format!("the block at byte {} makes no sense: {cause}", self.offset))
    }
}

pub(super) fn in_file(path: &Path, what: String) -> Damage {
    Damage { file: path.file_name().map(|name| name.to_string_lossy().into_owned()), what }
}

/// One rank's blocks, by sequence number.
#[derive(Clone, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct RankBlocks {
    pub header: Option<StoredBlock>,
    pub definitions: BTreeMap<u32, StoredBlock>,
    pub timeline: BTreeMap<u32, StoredBlock>,
    pub sample_definitions: BTreeMap<u32, StoredBlock>,
    pub samples: BTreeMap<u32, StoredBlock>,
    /// The last that was sealed, and the last from a live file.
    pub progress: [Option<StoredBlock>; 2],
    /// How many timeline blocks the rank is known to have written.
    pub timeline_written: u32,
}

impl RankBlocks {
    pub fn lost_timeline_blocks(&self) -> usize {
        let found = self.timeline.values().map(|block| (block.head.sequence - block.first()) as usize + 1);
        (self.timeline_written as usize).saturating_sub(found.sum())
    }
}

#[derive(Clone, Default)]
pub(super) struct FileSurvey {
    pub files: Vec<PathBuf>,
    /// By rank, or [`crate::block::ALL_RANKS`].
    pub ranks: BTreeMap<u32, RankBlocks>,
    pub symbols: Vec<StoredBlock>,
    pub notes: Vec<String>,
    pub network: Option<NetworkProfile>,
    pub scenario: Option<Scenario>,
    pub damage: Vec<Damage>,
    /// The jobs that precede this one in a packed run.
    pub earlier_jobs: Vec<FileSurvey>,
    /// Of timeline blocks it reads only the heads, and it leaves samples out.
    is_hasty: bool,
}

impl FileSurvey {
    pub fn of(path: &Path, is_hasty: bool) -> Result<Self, OpenError> {
        let failed = |cause| OpenError::Io { path: path.to_owned(), cause };
        let mut survey = Self { is_hasty, ..Self::default() };
        let metadata = fs::metadata(path).map_err(failed)?;
        if !metadata.is_dir() {
            if !metadata.is_file() || !survey.sealed_file(path, false)? {
                return Err(OpenError::NotARun { path: path.to_owned() });
            }
            return Ok(survey);
        }
        let entries = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> = entries.map_err(failed)?;
        paths.retain(|path| path.is_file());
        paths.sort();
        for file in &paths {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let outcome = if layout::is_note(&name) {
                survey.note_file(file)
            } else if file.extension().is_some_and(|extension| extension == layout::BLOCKS_EXTENSION)
                && !name.starts_with('.')
            {
                survey.file_in_folder(file)
            } else {
                Ok(())
            };
            match outcome {
                Err(OpenError::Io { path, cause }) => {
                    survey.damage.push(in_file(&path, format!("cannot be read: {cause}")))
                }
                other => other?,
            }
        }
        Ok(survey)
    }

    /// Takes in the files of another world, whose ranks get the numbers that `renumber` gives.
    pub fn absorb(&mut self, other: Self, renumber: impl Fn(u32) -> Option<u32>) {
        let earlier = self.files.len();
        for (rank, mut blocks) in other.ranks.into_iter().filter_map(|(rank, it)| Some((renumber(rank)?, it)))
        {
            let RankBlocks { header, definitions, timeline, sample_definitions, samples, progress, .. } =
                &mut blocks;
            let sequences = [definitions, timeline, sample_definitions, samples]
                .into_iter()
                .flat_map(|it| it.values_mut());
            sequences
                .chain(header)
                .chain(progress.iter_mut().flatten())
                .for_each(|block| block.file += earlier);
            self.ranks.insert(rank, blocks);
        }
        self.symbols.extend(
            other.symbols.into_iter().map(|block| StoredBlock { file: block.file + earlier, ..block }),
        );
        self.files.extend(other.files);
        self.notes.extend(other.notes);
        self.damage.extend(other.damage);
    }

    fn note_file(&mut self, path: &Path) -> Result<(), OpenError> {
        let mut text = Vec::new();
        let read = File::open(path).and_then(|file| file.take(NOTE_LIMIT).read_to_end(&mut text));
        read.map_err(|cause| OpenError::Io { path: path.to_owned(), cause })?;
        self.notes
            .extend(Some(String::from_utf8_lossy(&text).trim().to_owned()).filter(|note| !note.is_empty()));
        Ok(())
    }

    fn file_in_folder(&mut self, path: &Path) -> Result<(), OpenError> {
        // The live file comes first, so that whatever is sealed meanwhile is found in the other. It may
        // vanish or be half written at any moment, and neither is damage.
        let live = path.with_extension(layout::LIVE_EXTENSION);
        if live.ends_with(layout::ALL_RANKS_LIVE) {
            return self.all_ranks_file(path, live);
        }
        let snapshot = File::open(&live).and_then(newest_snapshot);
        if let Ok(Some(snapshot)) = &snapshot {
            self.live_blocks(live, snapshot);
        }
        self.sealed_file(path, snapshot.is_ok()).map(drop)
    }

    /// Its writer ends it with the symbols. Once they are there, the checkpoints in the live file are out of date.
    fn all_ranks_file(&mut self, path: &Path, live: PathBuf) -> Result<(), OpenError> {
        if let Ok(checkpoints) = fs::read(&live) {
            let before = self.clone();
            self.live_blocks(live, &checkpoints);
            self.sealed_file(path, true)?;
            if self.symbols.len() == before.symbols.len() {
                return Ok(());
            }
            *self = before;
        }
        self.sealed_file(path, false).map(drop)
    }

    fn live_blocks(&mut self, live: PathBuf, blocks: &[u8]) {
        self.files.push(live);
        let mut scanner = BlockScanner::new(blocks);
        while let Ok(Some(ScanItem::Block { offset, head, bytes })) = scanner.next() {
            self.take(offset, head, bytes, true);
        }
    }

    /// Returns whether anything in the file was ours. One that is `growing` may end inside a block.
    fn sealed_file(&mut self, path: &Path, growing: bool) -> Result<bool, OpenError> {
        let failed = |cause| OpenError::Io { path: path.to_owned(), cause };
        let mut scanner = BlockScanner::new(File::open(path).map_err(failed)?);
        let version = scanner.preamble().map_err(failed)?;
        if let Some(version) = version.filter(|&version| version > VERSION) {
            return Err(OpenError::Newer { path: path.to_owned(), version });
        }
        self.files.push(path.to_owned());
        let (mut blocks, mut faults) = (0, Vec::new());
        while let Some(found) = self.pass_bulk(&mut scanner).and_then(|()| scanner.next()).map_err(failed)? {
            match found {
                ScanItem::Block { offset, head, bytes } => {
                    blocks += 1;
                    if head.kind == Some(BlockKind::NextJob) {
                        self.damage.extend(faults.drain(..).map(|what| in_file(path, what)));
                    }
                    self.take(offset, head, bytes, false);
                }
                ScanItem::Garbage(_) if faults.len() > PLACES_NAMED => {}
                ScanItem::Garbage(_) if faults.len() == PLACES_NAMED => {
                    faults.push("has more damage further on".into())
                }
                ScanItem::Garbage(bytes) => {
                    faults.push(format!("bytes {} to {} are damaged", bytes.start, bytes.end - 1))
                }
                ScanItem::Cut(_) if growing => {}
                ScanItem::Cut(offset) => faults.push(format!("is cut short in the block at byte {offset}")),
            }
        }
        if blocks == 0 && faults.is_empty() && !growing {
            faults.push("is empty".into());
        }
        self.damage.extend(faults.into_iter().map(|what| in_file(path, what)));
        Ok(version.is_some() || blocks > 0)
    }

    fn pass_bulk(&mut self, scanner: &mut BlockScanner<File>) -> io::Result<()> {
        while self.is_hasty
            && let Some((offset, head)) = scanner.pass_bulk()?
        {
            if head.kind == Some(BlockKind::Timeline) {
                self.take(offset, head, &[0; HEAD_LEN], false);
            }
        }
        Ok(())
    }

    /// Files a block of the last file.
    fn take(&mut self, offset: u64, head: BlockHead, bytes: &[u8], live: bool) {
        let held = (live
            || !matches!(
                head.kind,
                Some(BlockKind::Timeline | BlockKind::DroppedBlocks | BlockKind::Samples)
            ))
        .then(|| bytes.to_vec());
        let dropped =
            DroppedRange::parse(&bytes[HEAD_LEN..]).filter(|_| head.kind == Some(BlockKind::DroppedBlocks));
        let block = StoredBlock { head, file: self.files.len() - 1, offset, dropped, held };
        let is_recorded = !self.files[block.file].ends_with(layout::ALL_RANKS) && !live;
        let blocks = self.ranks.entry(head.rank).or_default();
        match head.kind {
            Some(BlockKind::Header) => {
                let earlier = blocks.header.replace(block).filter(|earlier| earlier.head != head);
                let what = || {
                    format!("rank {} is also in another file; two jobs had one id, and are mixed", head.rank)
                };
                self.damage.extend(
                    earlier.map(|earlier| in_file(&self.files[earlier.file], what())).filter(|_| is_recorded),
                );
            }
            Some(BlockKind::Definitions) => drop(blocks.definitions.insert(head.sequence, block)),
            Some(BlockKind::SampleDefinitions) if self.is_hasty => {}
            Some(BlockKind::SampleDefinitions) => {
                drop(blocks.sample_definitions.insert(head.sequence, block))
            }
            Some(BlockKind::Samples) => drop(blocks.samples.insert(head.sequence, block)),
            Some(BlockKind::DroppedBlocks) if dropped.is_none() => {}
            Some(BlockKind::Timeline | BlockKind::DroppedBlocks) => {
                // A live file may still hold blocks that were dropped later.
                let outdated = blocks.timeline.range(block.first()..head.sequence).map(|(&number, _)| number);
                Vec::from_iter(outdated).iter().for_each(|number| drop(blocks.timeline.remove(number)));
                blocks.timeline_written = blocks.timeline_written.max(head.sequence.saturating_add(1));
                blocks.timeline.insert(head.sequence, block);
            }
            Some(BlockKind::Progress) => blocks.progress[usize::from(live)] = Some(block),
            Some(BlockKind::Symbols) => self.symbols.push(block),
            Some(BlockKind::Note) => match block.parse(&self.files, String::from_bytes) {
                Ok(note) => self.notes.push(note),
                Err(damage) => self.damage.push(damage),
            },
            Some(BlockKind::Damage) => {
                let damage =
                    block.parse(&self.files, Wire::from_bytes).map(|(file, what)| Damage { file, what });
                self.damage.push(damage.unwrap_or_else(|damage| damage));
            }
            Some(BlockKind::Network) => match block.parse(&self.files, Wire::from_bytes) {
                Ok(network) => self.network = Some(network),
                Err(damage) => self.damage.push(damage),
            },
            Some(BlockKind::Scenario) => match block.parse(&self.files, Wire::from_bytes) {
                Ok(scenario) => self.scenario = Some(scenario),
                Err(damage) => self.damage.push(damage),
            },
            Some(BlockKind::NextJob) => {
                let (files, earlier_jobs) = (self.files.clone(), std::mem::take(&mut self.earlier_jobs));
                let ended = std::mem::replace(
                    self,
                    Self { files, earlier_jobs, is_hasty: self.is_hasty, ..Self::default() },
                );
                self.earlier_jobs.push(ended);
            }
            Some(BlockKind::Snapshot | BlockKind::SpoolAddress) | None => {}
        }
    }
}

/// The blocks inside the latest intact snapshot of a live file.
fn newest_snapshot(file: File) -> io::Result<Option<Vec<u8>>> {
    let (mut scanner, mut newest) = (BlockScanner::new(file), None::<(u32, Vec<u8>)>);
    scanner.search_inside_damage();
    while let Some(found) = scanner.next()? {
        if let ScanItem::Block { head, bytes, .. } = found
            && head.kind == Some(BlockKind::Snapshot)
            && newest.as_ref().is_none_or(|(sequence, _)| *sequence <= head.sequence)
        {
            // A snapshot that is too long for one block has several with its number.
            newest.take_if(|(sequence, _)| *sequence < head.sequence);
            newest.get_or_insert((head.sequence, Vec::new())).1.extend_from_slice(&bytes[HEAD_LEN..]);
        }
    }
    Ok(newest.map(|(_, blocks)| blocks))
}
