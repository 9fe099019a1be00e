//! Where a run's index is kept for the next time.
//!
//! The index is followed by a fingerprint of the run's files and of this program, and used only if that still holds.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rankscope_analysis::timeline_bytes;
use rankscope_format::{RankState, Run, layout};

use crate::{Error, TimelineIndex};

/// How many indexes the cache holds.
const KEPT: usize = 4;
const EXTENSION: &str = "index";

#[derive(Clone)]
pub struct IndexStore {
    run: PathBuf,
    /// The files that may hold the index, the best first.
    places: Vec<PathBuf>,
}

impl IndexStore {
    /// The index goes into the run's folder. Where that fails or the run is packed, it goes into `cache`.
    pub fn new(run: &Path, cache: Option<&Path>) -> Self {
        let run = fs::canonicalize(run).unwrap_or_else(|_| run.to_owned());
        let cached = cache.map(|cache| cache.join(format!("{:016x}.{EXTENSION}", hash(&run))));
        let places = run.is_dir().then(|| run.join(layout::VIEW_INDEX)).into_iter().chain(cached).collect();
        Self { run, places }
    }

    /// The index that an earlier call left, unless the run has changed since.
    pub fn find(&self) -> Option<TimelineIndex> {
        let fingerprint = self.fingerprint().ok()?;
        self.places.iter().filter(|place| place.is_file()).find_map(|place| {
            let (file, mut found) = (File::open(place).ok()?, [0; 8]);
            let len = file.metadata().ok()?.len().checked_sub(8)?;
            file.read_exact_at(&mut found, len).ok().filter(|()| found == fingerprint)?;
            TimelineIndex::open(file, len)
        })
    }

    /// Has `build` write the index into an empty file, and keeps that in the first place that takes it. That of a running job
    /// is not kept, nor one that is larger than its run.
    pub fn keep(
        &self,
        run: &Run,
        mut build: impl FnMut(File) -> Result<TimelineIndex, Error>,
    ) -> Result<TimelineIndex, Error> {
        let is_running = run.ranks.iter().any(|rank| rank.state == RankState::Running);
        for place in self.places.iter().filter(|_| !is_running) {
            match self.build_at(place, timeline_bytes(run), &mut build) {
                Err(Error::Write(_)) => {}
                built => return built,
            }
        }
        build(tempfile::tempfile()?)
    }

    /// Removes what a build has written so far, for a process that is about to end.
    pub fn remove_drafts(&self) {
        self.places.iter().for_each(|place| remove_drafts_of(place));
    }

    fn build_at(
        &self,
        place: &Path,
        most_bytes: u64,
        build: impl FnOnce(File) -> Result<TimelineIndex, Error>,
    ) -> Result<TimelineIndex, Error> {
        let (fingerprint, folder) = (self.fingerprint()?, place.parent().expect("it was joined to a folder"));
        let is_cache = folder != self.run;
        if is_cache {
            fs::create_dir_all(folder)?;
        }
        remove_drafts_of(place);
        // Whoever may read the run's folder may read the run; the cache says nothing of that.
        let permissions = Permissions::from_mode(if is_cache { 0o600 } else { 0o666 });
        let prefix = draft_prefix(place);
        let draft = tempfile::Builder::new().prefix(&prefix).permissions(permissions).tempfile_in(folder)?;

        let index = build(draft.as_file().try_clone()?)?;
        draft.as_file().write_all_at(&fingerprint, draft.as_file().metadata()?.len())?;
        // The open file serves this time, even if it cannot be kept.
        let is_small = draft.as_file().metadata()?.len() <= most_bytes;
        if is_small && draft.as_file().sync_data().is_ok() && draft.persist(place).is_ok() && is_cache {
            evict(folder);
        }
        Ok(index)
    }

    fn fingerprint(&self) -> io::Result<[u8; 8]> {
        let mut parts = vec![self.run.clone()];
        if self.run.is_dir() {
            let jobs: io::Result<Vec<_>> =
                layout::job_folders(&self.run).iter().map(|job| files(job)).collect();
            parts = jobs?.concat();
        }
        parts.retain(|file| *file == self.run || is_recorded(file));
        parts.sort();
        parts.extend(std::env::current_exe());
        let stamp = |file: &PathBuf| {
            let metadata = fs::metadata(file)?;
            Ok((file.file_name().map(OsStr::to_owned), metadata.len(), metadata.modified()?))
        };
        Ok(hash(parts.iter().map(stamp).collect::<io::Result<Vec<_>>>()?).to_le_bytes())
    }
}

/// A killed build leaves its draft, so drafts have a name by which the next build finds them.
fn draft_prefix(place: &Path) -> String {
    format!(".{}.", place.file_name().unwrap_or_default().display())
}

fn remove_drafts_of(place: &Path) {
    let prefix = draft_prefix(place);
    let is_draft =
        |file: &PathBuf| file.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&prefix));
    files(&place.with_file_name(""))
        .into_iter()
        .flatten()
        .filter(is_draft)
        .for_each(|file| _ = fs::remove_file(file));
}

fn is_recorded(file: &Path) -> bool {
    let is_blocks = |extension| extension == layout::BLOCKS_EXTENSION || extension == layout::LIVE_EXTENSION;
    file.extension().is_some_and(is_blocks)
        || file.file_name().is_some_and(|name| layout::is_note(&name.to_string_lossy()))
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}

/// Removes all but the newest indexes.
fn evict(cache: &Path) {
    let mut indexes = files(cache).unwrap_or_default();
    indexes.retain(|file| file.extension().is_some_and(|extension| extension == EXTENSION));
    indexes.sort_by_cached_key(|file| fs::metadata(file).and_then(|metadata| metadata.modified()).ok());
    indexes.iter().rev().skip(KEPT).for_each(|file| _ = fs::remove_file(file));
}
