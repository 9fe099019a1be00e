//! Whether a live file still has a flush daemon.
//!
//! Slurm kills flush daemons together with their ranks, so a live file alone does not mean that a job is running.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use super::scan::{BlockScanner, ScanItem};
use crate::block::{BlockKind, HEAD_LEN};
use crate::layout;
use crate::stored::Header;
use crate::wire::Wire;

/// How long a file that no flush daemon seems to lock is watched for a change. Flush daemons write every second.
const WATCH: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(200);

/// The name of this host, as headers have it.
pub fn host_name() -> String {
    fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default().trim().to_owned()
}

/// Returns those of `live_files` whose flush daemon is dead. A file that has vanished was seen to its end by its flush daemon.
///
/// A flush daemon locks its file, which answers at once. Some file systems have no locks, or do not show them to other
/// hosts, so an unlocked file of another host is watched for up to three seconds.
pub fn orphaned_live_files(live_files: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    let (host, began) = (host_name(), Instant::now());
    let (mut orphans, mut watched) = (Vec::new(), Vec::new());
    for path in live_files {
        match (is_locked(&path), version(&path)) {
            (Ok(true), _) | (_, None) => {}
            // An empty file may belong to a flush daemon that is only starting.
            (Ok(false), Some((1.., _))) if writer_host(&path).as_ref() == Some(&host) => orphans.push(path),
            (_, first) => watched.push((path, first)),
        }
    }
    while !watched.is_empty() && began.elapsed() < WATCH {
        thread::sleep(POLL);
        watched.retain(|(path, first)| version(path) == *first);
    }
    orphans.extend(watched.into_iter().map(|(path, _)| path));
    orphans
}

fn is_locked(path: &Path) -> io::Result<bool> {
    use rustix::process::{FlockType, fcntl_getlk};
    Ok(fcntl_getlk(File::open(path)?, &FlockType::WriteLock.into())?.is_some())
}

/// A file's length and time of change; `None` if it is gone. Opening it makes NFS ask the server.
fn version(path: &Path) -> Option<(u64, Option<SystemTime>)> {
    match File::open(path).and_then(|file| file.metadata()) {
        Ok(metadata) => Some((metadata.len(), metadata.modified().ok())),
        Err(error) => (error.kind() != ErrorKind::NotFound).then_some((0, None)),
    }
}

fn writer_host(live_file: &Path) -> Option<String> {
    let mut scanner = BlockScanner::new(File::open(live_file.with_extension(layout::BLOCKS_EXTENSION)).ok()?);
    scanner.preamble().ok()?;
    loop {
        match scanner.next().ok()?? {
            ScanItem::Block { head, .. } if head.kind == Some(BlockKind::SpoolAddress) => {}
            ScanItem::Block { head, bytes, .. } if head.kind == Some(BlockKind::Header) => {
                return Some(Header::from_bytes(&head.expand(&bytes[HEAD_LEN..]).ok()?).ok()?.host);
            }
            _ => return None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// None of these files has a header, so each counts as another host's.
    #[test]
    fn a_flush_daemon_shows_by_its_writes() {
        let folder = tempfile::tempdir().unwrap();
        let [written, dead, gone] = ["written", "dead", "gone"].map(|name| folder.path().join(name));
        [&written, &dead].iter().for_each(|path| fs::write(path, "1").unwrap());
        let orphans = thread::scope(|scope| {
            let watcher = scope.spawn(|| orphaned_live_files([written.clone(), dead.clone(), gone]));
            while !watcher.is_finished() {
                fs::write(&written, "2").unwrap();
                thread::sleep(POLL);
            }
            watcher.join().unwrap()
        });
        assert_eq!(orphans, [dead]);
    }
}
