//! A command's output that is one file.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use rankscope_report::text::harmless;
use rankscope_staging::Draft;

use crate::interruption;

/// A file that may be written.
pub struct OutputFile {
    path: PathBuf,
    /// The real path of the folder that holds it.
    pub folder: PathBuf,
    /// It is a pipe or a device, such as `/dev/stdout`, which is written to and never replaced.
    is_stream: bool,
}

impl OutputFile {
    /// Refuses what cannot be written or must not be, so that the user learns it before the work is done.
    pub fn claim(path: &Path, force: bool) -> anyhow::Result<Self> {
        let name = harmless(&path.to_string_lossy());
        let names_folder = path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/");
        ensure!(!names_folder, "{name} is a folder; name the file to write");
        let folder = Path::new(".").join(path).with_file_name("");
        ensure!(folder.is_dir(), "cannot write {name}: its folder does not exist");
        let folder = fs::canonicalize(folder).with_context(|| format!("cannot write {name}"))?;
        let is_descriptor = folder == Path::new("/dev") || folder.starts_with("/proc");
        let is_stream = fs::metadata(path).is_ok_and(|found| !found.is_file() || is_descriptor);
        if !is_stream {
            ensure!(force || path.symlink_metadata().is_err(), "{name} exists; --force replaces it");
            tempfile::tempfile_in(&folder).with_context(|| format!("cannot write {name}"))?;
        }
        Ok(Self { path: path.to_owned(), folder, is_stream })
    }

    /// Has `fill` write the contents. The file appears whole or not at all.
    pub fn write(&self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
        let write_into = |file: File| {
            let mut out = BufWriter::new(file);
            fill(&mut out).and_then(|()| out.flush())
        };
        let written = match self.is_stream {
            true => File::options().append(true).open(&self.path).and_then(write_into),
            false => interruption::remove_drafts().and_then(|()| {
                let draft = Draft::in_folder(&self.folder)?;
                write_into(File::create(draft.path().join(self.path.file_name().unwrap_or_default()))?)?;
                draft.install(&[])
            }),
        };
        written.with_context(|| format!("cannot write {}", harmless(&self.path.to_string_lossy())))
    }
}
