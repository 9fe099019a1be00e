//! Where an export goes, and which files of an earlier one it replaces.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{fs, io};

use rankscope_staging::Draft;

use crate::{Error, ExportFailure, ExportFormat, otf2, simgrid, tables};

pub struct ExportDestination {
    /// The existing folder that gets the export.
    folder: PathBuf,
    name: OsString,
    /// The export is a new folder, called `name`.
    is_new_folder: bool,
    /// The names in `folder` that an earlier export has left.
    earlier: Vec<OsString>,
    draft: Draft,
}

impl ExportDestination {
    pub fn claim(
        output: &Path,
        format: ExportFormat,
        run: &Path,
        force: bool,
    ) -> Result<Self, ExportFailure> {
        let refuse = |path: &Path, why| Err(Error::Refused { path: path.to_owned(), why }.into());
        let is_folder = format.is_folder();
        let is_new_folder = is_folder && !output.is_dir();
        let names_folder = output.as_os_str().as_encoded_bytes().ends_with(b"/");
        let (folder, name) = match (output.parent(), output.file_name()) {
            _ if is_folder && !is_new_folder => (output, OsStr::new("")),
            _ if is_folder && output.symlink_metadata().is_ok() => return refuse(output, "is not a folder"),
            (Some(parent), Some(name)) if is_folder || !names_folder => (parent, name),
            _ => return refuse(output, "names a folder, where this format needs the name of a file"),
        };
        let real_folder = fs::canonicalize(Path::new(".").join(folder))?;
        let run = fs::canonicalize(run)?;
        if real_folder == run {
            return refuse(output, "would become part of the run; write it elsewhere");
        }

        let mut earlier = Vec::new();
        if !is_new_folder {
            for entry in fs::read_dir(&real_folder)? {
                earlier.extend(Some(entry?.file_name()).filter(|found| is_part(format, name, found)));
            }
        }
        earlier.sort();
        for found in &earlier {
            let (path, real) = (folder.join(found), real_folder.join(found));
            let is_archive = match format {
                ExportFormat::Otf2 => found == otf2::ARCHIVE && real.with_extension("otf2").is_file(),
                ExportFormat::SimGrid => found != name && simgrid::is_own_folder(&real),
                _ => false,
            };
            match () {
                () if run.starts_with(&real) => return refuse(&path, "is the run itself; write elsewhere"),
                () if !real.is_file() && !is_archive => {
                    return refuse(&path, "is in the way, and is no plain file");
                }
                () if !force => return refuse(&path, "exists; --force replaces it"),
                () => {}
            }
        }
        let draft = Draft::in_folder(&real_folder)?;
        Ok(Self { folder: real_folder, name: name.to_owned(), is_new_folder, earlier, draft })
    }

    pub fn draft(&self) -> PathBuf {
        self.draft.path()
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn name(&self) -> &Path {
        self.name.as_ref()
    }

    pub fn install(self) -> io::Result<()> {
        match self.is_new_folder {
            true => self.draft.install_as_folder(&self.name),
            false => self.draft.install(&self.earlier),
        }
    }
}

/// Whether an export in this format, and of this name if it has one, may have a file called `found`.
fn is_part(format: ExportFormat, name: &OsStr, found: &OsStr) -> bool {
    let (stem, extension) = (Path::new(found).file_stem(), Path::new(found).extension());
    let is_table = |wanted: &str| {
        extension.is_some_and(|extension| extension == wanted)
            && tables::NAMES.iter().any(|table| stem == Some(table.as_ref()))
    };
    match format {
        ExportFormat::Perfetto | ExportFormat::Paje | ExportFormat::Pprof => found == name,
        ExportFormat::SimGrid => found == name || found == simgrid::folder_name(name),
        ExportFormat::Otf2 => {
            stem == Some(otf2::ARCHIVE.as_ref())
                && extension.is_none_or(|extension| extension == "otf2" || extension == "def")
        }
        ExportFormat::Csv => is_table("csv"),
        ExportFormat::Parquet => is_table("parquet"),
        ExportFormat::Monitoring => {
            let rest = found.as_encoded_bytes().strip_prefix(name.as_encoded_bytes());
            let rank = rest.and_then(|rest| rest.strip_prefix(b".")?.strip_suffix(b".prof"));
            rank.is_some_and(|digits| !digits.is_empty() && digits.iter().all(u8::is_ascii_digit))
        }
    }
}
