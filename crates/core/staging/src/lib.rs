//! The one rule for output: write beside the target, rename when whole, keep the target's mode, and leave no
//! temporary file. A link at the target is replaced, never written through.
//!
//! ```
//! use rankscope_staging::Draft;
//!
//! let folder = tempfile::tempdir()?;
//! let draft = Draft::in_folder(folder.path())?;
//! std::fs::write(draft.path().join("page.html"), "whole")?;
//! assert!(!folder.path().join("page.html").exists());
//! draft.install(&[])?;
//! assert_eq!(std::fs::read_dir(&folder)?.count(), 1);
//! # Ok::<(), std::io::Error>(())
//! ```
#![forbid(unsafe_code)]

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The hidden folders of this process. The lock is held while one is made, installed or removed.
static HIDDEN_FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn hidden_folders() -> MutexGuard<'static, Vec<PathBuf>> {
    HIDDEN_FOLDERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes all drafts, for a process that is about to end. None is made or installed while the result is held.
pub fn abandon_drafts() -> impl Sized {
    let folders = hidden_folders();
    for folder in folders.iter() {
        // The draft's writer is still at work, and adds files until the folder is gone.
        while fs::remove_dir_all(folder).is_err_and(|error| error.kind() == io::ErrorKind::DirectoryNotEmpty)
        {
        }
    }
    folders
}

/// Files that are being written for a folder, in a hidden folder inside it. Dropping the draft removes them.
pub struct Draft {
    destination: PathBuf,
    hidden: PathBuf,
}

impl Draft {
    pub fn in_folder(destination: &Path) -> io::Result<Self> {
        let mut folders = hidden_folders();
        let mut builder = tempfile::Builder::new();
        // What the draft replaces may be private.
        builder.prefix(".rankscope-draft-").permissions(Permissions::from_mode(0o700));
        let hidden = builder.tempdir_in(destination).map_err(without_path)?;
        fs::create_dir(hidden.path().join("new"))?;
        let hidden = hidden.keep();
        folders.push(hidden.clone());
        Ok(Self { destination: destination.to_owned(), hidden })
    }

    /// The folder to write into.
    pub fn path(&self) -> PathBuf {
        self.hidden.join("new")
    }

    /// Moves what was written into the destination, in place of its namesakes and of the entries called `outdated`.
    /// After a failure the destination is as it was.
    pub fn install(self, outdated: &[OsString]) -> io::Result<()> {
        self.install_from(&self.path(), outdated)
    }

    /// Makes what was written a new folder in the destination.
    pub fn install_as_folder(self, name: &OsStr) -> io::Result<()> {
        let _uninterrupted = hidden_folders();
        fs::rename(self.path(), self.destination.join(name))
    }

    fn install_from(&self, source: &Path, outdated: &[OsString]) -> io::Result<()> {
        let new: Vec<OsString> =
            fs::read_dir(source)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<_>>()?;
        let exists = |name: &&OsString| self.destination.join(name).symlink_metadata().is_ok();
        let old: BTreeSet<_> = outdated.iter().chain(&new).filter(exists).collect();
        for name in new.iter().filter(|name| old.contains(name)) {
            take_over(&source.join(name), &self.destination.join(name))?;
        }

        let _uninterrupted = hidden_folders();
        // A lone file takes its namesake's place in one step, which not even SIGKILL can split.
        let is_lone_file =
            matches!(&new[..], [name] if old.iter().eq([&name]) && source.join(name).is_file());
        let aside = self.hidden.join("old");
        fs::create_dir(&aside)?;
        let out =
            old.iter().filter(|_| !is_lone_file).map(|name| (self.destination.join(name), aside.join(name)));
        let into = new.iter().map(|name| (source.join(name), self.destination.join(name)));
        rename_all(&out.chain(into).collect::<Vec<_>>())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let mut folders = hidden_folders();
        let _ = fs::remove_dir_all(&self.hidden);
        folders.retain(|folder| *folder != self.hidden);
    }
}

/// As [`Draft::install`], for files that were written into the folder `source`, which a failure leaves whole too.
pub fn install_folder(source: &Path, destination: &Path, outdated: &[OsString]) -> io::Result<()> {
    Draft::in_folder(destination)?.install_from(source, outdated)
}

/// Gives `new` the group and mode of `old`, or of the file that this link leads to.
pub fn copy_access(new: &Path, old: &Path) -> io::Result<()> {
    let Ok(old) = fs::metadata(old) else { return Ok(()) };
    // Only a member may choose a group, and some file systems have neither groups nor modes.
    let _ = chown(new, None, Some(old.gid()));
    let is_same = fs::metadata(new)?.mode() == old.mode();
    if is_same { Ok(()) } else { fs::set_permissions(new, old.permissions()) }
}

/// Readies `new` to take the place of `old`. A network file system may report a full disk only at the sync.
fn take_over(new: &Path, old: &Path) -> io::Result<()> {
    if new.is_file() {
        File::open(new)?.sync_data()?;
    } else if old.is_dir() {
        for entry in fs::read_dir(new)? {
            let name = entry?.file_name();
            copy_access(&new.join(&name), &old.join(name))?;
        }
    }
    copy_access(new, old)
}

/// Does all the renames, or undoes those that it has done.
fn rename_all(renames: &[(PathBuf, PathBuf)]) -> io::Result<()> {
    renames.iter().enumerate().try_for_each(|(done, (from, to))| {
        fs::rename(from, to)
            .inspect_err(|_| renames[..done].iter().rev().for_each(|(from, to)| drop(fs::rename(to, from))))
    })
}

/// `tempfile` adds a random name to its errors, which means nothing to the user.
fn without_path(error: io::Error) -> io::Error {
    let text = error.to_string();
    io::Error::new(error.kind(), text.split(" at path ").next().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rename_that_fails_undoes_the_others() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        fs::write(path("a"), "old").unwrap();
        fs::write(path("b"), "new").unwrap();
        let renames = [("a", "aside"), ("b", "a"), ("absent", "c")].map(|(from, to)| (path(from), path(to)));
        rename_all(&renames).unwrap_err();
        assert_eq!(["a", "b"].map(|name| fs::read_to_string(path(name)).unwrap()), ["old", "new"]);
    }
}
