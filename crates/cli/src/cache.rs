//! The folder where embedded libraries are unpacked for every node to load.
//!
//! A file's folder is named after its contents, so a job that is running keeps its version through an upgrade.

use std::env;
use std::fs::{self, DirBuilder, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, ensure};
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::geteuid;

use crate::embedded::EmbeddedFile;

/// Names the folder, for sites where compute nodes cannot read the home folder.
pub const OVERRIDE: &str = "RANKSCOPE_CACHE";

/// The user's own cache, which need not exist.
pub fn own_folder() -> Option<PathBuf> {
    folder(OVERRIDE).or_else(|| personal_folders().into_iter().flatten().next())
}

fn personal_folders() -> [Option<PathBuf>; 2] {
    [
        folder("XDG_CACHE_HOME").map(|dir| dir.join("rankscope")),
        folder("HOME").map(|dir| dir.join(".cache/rankscope")),
    ]
}

fn folder(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).and_then(|value| path::absolute(value).ok())
}

pub struct LibraryCache {
    dir: PathBuf,
    reach: CacheVisibility,
}

#[derive(Clone, Copy, PartialEq)]
enum CacheVisibility {
    /// The user's own folder, presumably on every node.
    Own,
    /// Beside the run, which every node must reach anyway. Other users may write there.
    BesideRun,
    /// The temporary folder of this node. Other users may write there.
    ThisNode,
}

impl LibraryCache {
    /// Unpacks `library` in the first folder that will do, and returns that cache and the library's path.
    pub fn unpack(library: &EmbeddedFile, run: &Path) -> anyhow::Result<(Self, PathBuf)> {
        Self::first_to_take(library.file_name, run, |cache| cache.store(library.file_name, library.contents))
    }

    /// The same for files that must share a folder, whose path it returns.
    pub fn unpack_together(files: &[EmbeddedFile], run: &Path) -> anyhow::Result<(Self, PathBuf)> {
        Self::first_to_take(files[0].file_name, run, |cache| cache.store_together(files))
    }

    fn first_to_take(
        name: &str,
        run: &Path,
        store: impl Fn(&Self) -> io::Result<PathBuf>,
    ) -> anyhow::Result<(Self, PathBuf)> {
        let mut failures = Vec::new();
        for cache in Self::candidates(run) {
            match cache.prepare().and_then(|()| Ok(store(&cache)?)) {
                Ok(path) => return Ok((cache, path)),
                Err(error) => failures.push(format!("{}: {error:#}", cache.dir.display())),
            }
        }
        anyhow::bail!(
            "cannot unpack {name} ({}); set {OVERRIDE} to a folder that every node can read",
            failures.join("; ")
        )
    }

    pub fn is_node_local(&self) -> bool {
        self.reach == CacheVisibility::ThisNode
    }

    /// A path to this program that is good wherever the cache is: its own if it can be, else a copy's.
    pub fn this_program(&self) -> anyhow::Result<PathBuf> {
        let program = env::current_exe().context("cannot find the rankscope program")?;
        if is_plain(&program) && fs::metadata(&program)?.dev() == fs::metadata(&self.dir)?.dev() {
            return Ok(program);
        }
        fs::read(&program)
            .and_then(|contents| self.store("rankscope", &contents))
            .with_context(|| format!("cannot copy {} into {}", program.display(), self.dir.display()))
    }

    fn candidates(run: &Path) -> Vec<Self> {
        if let Some(dir) = folder(OVERRIDE) {
            return vec![Self { dir, reach: CacheVisibility::Own }];
        }
        let name = format!(".rankscope-cache-{}", geteuid().as_raw());
        let [by_setting, at_home] = personal_folders();
        [
            (by_setting, CacheVisibility::Own),
            (at_home, CacheVisibility::Own),
            (run.parent().map(|dir| dir.join(&name)), CacheVisibility::BesideRun),
            (folder("TMPDIR").map(|dir| dir.join(&name)), CacheVisibility::ThisNode),
            (Some(Path::new("/tmp").join(&name)), CacheVisibility::ThisNode),
        ]
        .into_iter()
        .filter_map(|(dir, reach)| Some(Self { dir: dir?, reach }))
        .collect()
    }

    fn prepare(&self) -> anyhow::Result<()> {
        ensure!(
            is_plain(&self.dir),
            "LD_PRELOAD and launchers cannot take spaces, colons or the like in a path"
        );
        create_dir(&self.dir)?;
        if self.reach != CacheVisibility::Own {
            let metadata = fs::symlink_metadata(&self.dir)?;
            let private = metadata.uid() == geteuid().as_raw() && metadata.mode() & 0o022 == 0;
            ensure!(private, "another user could replace what is in it");
        }
        ensure!(!statvfs(&self.dir)?.flags().contains(FsFlags::ST_NOEXEC), "it is mounted noexec");
        Ok(())
    }

    /// Returns the file's path.
    pub fn store(&self, name: &str, contents: &[u8]) -> io::Result<PathBuf> {
        Ok(self.store_all(&[(name, contents)])?.join(name))
    }

    /// Returns their folder. A file's name may begin with a folder of its own.
    pub fn store_together(&self, files: &[EmbeddedFile]) -> io::Result<PathBuf> {
        self.store_all(&files.iter().map(|file| (file.file_name, file.contents)).collect::<Vec<_>>())
    }

    fn store_all(&self, files: &[(&str, &[u8])]) -> io::Result<PathBuf> {
        let mut hasher = DefaultHasher::new();
        // These are megabytes, which a checksum gets through much sooner.
        for (name, contents) in files {
            (name, contents.len(), crc32fast::hash(contents)).hash(&mut hasher);
        }
        let dir = self.dir.join(format!("{:016x}", hasher.finish()));
        files.iter().try_for_each(|(name, contents)| write_once(&dir.join(name), contents))?;
        Ok(dir)
    }
}

fn write_once(path: &Path, contents: &[u8]) -> io::Result<()> {
    let is_intact = || fs::read(path).is_ok_and(|found| found == contents);
    if is_intact() {
        return Ok(());
    }

    let dir = path.parent().expect("a cached file has a folder");
    create_dir(dir)?;
    let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(0o755)).tempfile_in(dir)?;
    file.write_all(contents)?;
    // Ranks race here. The loser must not replace the winner's file: over NFS, that would take it
    // from under the nodes that have mapped it.
    if let Err(lost) = file.into_temp_path().persist_noclobber(path)
        && !is_intact()
    {
        lost.path.persist(path)?;
    }
    Ok(())
}

fn create_dir(dir: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o755).create(dir)
}

/// Whether a path survives `LD_PRELOAD`, Open MPI's splitting into words and a remote shell.
fn is_plain(path: &Path) -> bool {
    let bytes = path.as_os_str().as_encoded_bytes();
    bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii() || b"/._-+@".contains(byte))
}
