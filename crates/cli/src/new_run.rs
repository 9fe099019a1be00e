//! Where a new run is made. One that is to replace another is made beside it, and takes its place when whole.

use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};
use rankscope_format::layout;

use crate::run_folder::{self, has_ranks, is_ours, names, wait_for_zero};
use crate::{interruption, say};

#[derive(Debug, thiserror::Error)]
pub enum RunFolderError {
    #[error("{0} already exists; choose another name with -o, or replace the run with --force")]
    Exists(PathBuf),
    #[error(
        "{0} exists and is not a run's folder, so rankscope leaves it alone; choose another name with -o"
    )]
    NotARun(PathBuf),
    /// The disk's fault, not the command line's: the job should still run.
    #[error("cannot write to {0}: {1}")]
    Disk(PathBuf, io::Error),
}

pub struct NewRun {
    /// The folder to write into.
    pub folder: PathBuf,
    /// The run that stays until this one is whole.
    pub replaces: Option<PathBuf>,
}

impl NewRun {
    /// Makes `rankscope-1`, or the number after the highest in the working folder.
    pub fn numbered() -> Result<Self, RunFolderError> {
        let taken = names(".".as_ref());
        let highest =
            taken.iter().filter_map(|name| name.strip_prefix("rankscope-")?.parse::<u32>().ok()).max();
        let mut number = u64::from(highest.unwrap_or(0));
        loop {
            number += 1;
            match Self::create(format!("rankscope-{number}").as_ref(), false) {
                Err(RunFolderError::Exists(_) | RunFolderError::NotARun(_)) => continue,
                outcome => return outcome,
            }
        }
    }

    /// Makes the folder for a job that is about to start.
    pub fn create(run: &Path, force: bool) -> Result<Self, RunFolderError> {
        let disk = |error| RunFolderError::Disk(run.into(), error);
        if let Some(parent) = run.parent() {
            fs::create_dir_all(parent).map_err(disk)?;
        }
        let new = match fs::create_dir(run) {
            Ok(()) => Self { folder: run.into(), replaces: None },
            Err(error) if run.symlink_metadata().is_err() => return Err(disk(error)),
            Err(_) if !is_run(run) => return Err(RunFolderError::NotARun(run.into())),
            Err(_) if !force => return Err(RunFolderError::Exists(run.into())),
            Err(_) if !has_ranks(run) => Self { folder: run.into(), replaces: None },
            Err(_) => Self { folder: create_beside(run).map_err(disk)?, replaces: Some(run.into()) },
        };
        // A folder can be made on a disk that has no room for a byte.
        let probe = tempfile::tempfile_in(&new.folder).and_then(|mut file| file.write_all(&[0; 512]));
        probe.inspect_err(|_| new.discard()).map_err(disk)?;
        Ok(new)
    }

    /// Finds the folder for one rank inside a launcher. All ranks find the same, without communicating.
    ///
    /// It refuses nothing that it finds, since ranks would not all find the same and a job hangs if some exit.
    /// The recorder overwrites no file, and adds its job to an earlier run.
    pub fn join(run: &Path, rank: u32, force: bool) -> Result<Self, RunFolderError> {
        let disk = |error| RunFolderError::Disk(run.into(), error);
        fs::create_dir_all(run).map_err(disk)?;
        if !force || !run_folder::holds_earlier_job(run) {
            return Ok(Self { folder: run.into(), replaces: None });
        }
        let is_usable = |folder: &PathBuf| is_absent(folder) || is_run(folder) || has_only_our_files(folder);
        let folder = names_beside(run).find(is_usable).expect("the names do not end");
        // What an earlier job has left there is moved on, by one rank only. The others are held by `MPI_Init` until it
        // has; their wait is for programs that start with a session, which holds nobody.
        if run_folder::holds_earlier_job(&folder) {
            if rank == 0 {
                let free = names_beside(run).find(|name| is_absent(name)).expect("the names do not end");
                fs::rename(&folder, free).map_err(disk)?;
            } else {
                wait_for_zero(|| usize::from(folder.join(layout::JOB).exists()));
            }
        }
        Ok(Self { folder, replaces: Some(run.into()) })
    }

    /// Tells the user where a job that may take long is being recorded.
    pub fn announce(&self) {
        if let Some(old) = &self.replaces {
            let (new, old) = (self.folder.display(), old.display());
            say(format_args!("recording into {new}, which replaces {old} if the job ends well"));
        }
    }

    /// Removes a run that is of no use, so that the next attempt can have its name.
    pub fn discard(&self) {
        for folder in layout::job_folders(&self.folder).iter().rev() {
            for name in names(folder).iter().filter(|name| is_ours(name)) {
                let _ = fs::remove_file(folder.join(name));
            }
            let _ = fs::remove_dir(folder);
        }
    }

    /// Returns where the run is in the end. `is_whole` is asked only if there is a run to replace; if it says no, both stay.
    pub fn finish(self, is_whole: impl FnOnce(&Path) -> bool) -> PathBuf {
        let Some(old) = self.replaces else { return self.folder };
        let why = match is_whole(&self.folder).then(|| replace(&old, &self.folder)) {
            Some(Ok(())) => return old,
            Some(Err(error)) => format!("it cannot be replaced: {error}"),
            None => "the new one did not end well".into(),
        };
        say(format_args!(
            "the run in {} is kept, as {why}; the new run is in {}",
            old.display(),
            self.folder.display()
        ));
        self.folder
    }
}

/// Replaces the run's own files, and leaves any others.
fn replace(old: &Path, new: &Path) -> io::Result<()> {
    let outdated: Vec<OsString> =
        names(old).into_iter().filter(|name| is_ours(name)).map(Into::into).collect();
    // A file that the old run lacks, as that of a further rank, is as private as the others.
    if let Some(model) = outdated.iter().map(|name| old.join(name)).find(|path| path.is_file()) {
        for folder in layout::job_folders(new) {
            for path in names(&folder).iter().map(|name| folder.join(name)) {
                rankscope_staging::copy_access(&path, if path.is_dir() { old } else { &model })?;
            }
        }
    }
    interruption::remove_drafts()?;
    rankscope_staging::install_folder(new, old, &outdated)?;
    // NFS keeps a deleted live file under another name until its flush daemon has closed it.
    wait_for_zero(|| usize::from(fs::remove_dir(new).is_err()));
    Ok(())
}

fn create_beside(run: &Path) -> io::Result<PathBuf> {
    let create = |folder: PathBuf| match DirBuilder::new().mode(0o700).create(&folder) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => None,
        created => Some(created.map(|()| folder)),
    };
    let folder = names_beside(run).find_map(create).expect("the names do not end")?;
    // The folder stays private where the old one's mode cannot be copied.
    let _ = rankscope_staging::copy_access(&folder, run);
    Ok(folder)
}

/// `RUN.new`, `RUN.new-2` and so on. They are `RUN/new` and so on where files could not be moved from beside RUN.
fn names_beside(run: &Path) -> impl Iterator<Item = PathBuf> {
    let parent = Path::new(".").join(run).with_file_name("");
    let device = |folder: &Path| fs::metadata(folder).map(|found| found.dev()).ok();
    let fits_beside = device(&parent) == device(run) && access(&parent, AccessFlags::W_OK).is_ok();
    let first = match run.file_name().filter(|_| fits_beside) {
        Some(name) => run.with_file_name([name, "new".as_ref()].join(".".as_ref())),
        None => run.join("new"),
    };
    let later = first.clone().into_os_string();
    let numbered = move |number: u64| [&*later, number.to_string().as_ref()].join("-".as_ref()).into();
    [first].into_iter().chain((2..).map(numbered))
}

fn is_absent(path: &Path) -> bool {
    path.symlink_metadata().is_err()
}

/// Only a rank's file proves it: a `job` or a note could be the user's own.
fn is_run(run: &Path) -> bool {
    run.is_dir() && (has_ranks(run) || names(run).is_empty())
}

fn has_only_our_files(folder: &Path) -> bool {
    folder.is_dir() && names(folder).iter().all(|name| is_ours(name))
}
