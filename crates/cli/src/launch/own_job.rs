//! Starting rankscope itself as the ranks of a job, under the user's launcher.

use std::ffi::{OsStr, OsString};
use std::io::{Read, Seek};
use std::path::{self, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use anyhow::Context;

use super::program::{self, NotRunnable};
use super::supervisor;

#[derive(Clone, Default, clap::Args)]
pub struct MpiLibraryArgs {
    /// The MPI library, if it is not the launcher's own
    #[arg(long, value_name = "FILE")]
    pub library: Option<PathBuf>,
}

impl MpiLibraryArgs {
    /// The launcher, this program, its `arguments`, and this option.
    pub fn command_line(
        &self,
        launcher: &[OsString],
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> anyhow::Result<Vec<OsString>> {
        program::find(&launcher[0])?;
        let mut words = launcher.to_vec();
        words.push(std::env::current_exe().context("cannot find rankscope's own file")?.into());
        words.extend(arguments.into_iter().map(|word| word.as_ref().into()));
        if let Some(library) = &self.library {
            let library = if library.exists() { path::absolute(library)? } else { library.clone() };
            words.extend(["--library".into(), library.into()]);
        }
        Ok(words)
    }
}

/// Runs the job to its end, and returns what its ranks have printed.
pub fn run(mut command: Command) -> anyhow::Result<(ExitStatus, Vec<u8>)> {
    let (mut captured, mut bytes) =
        (tempfile::tempfile().context("cannot make a temporary file")?, Vec::new());
    let launcher = command.stdin(Stdio::null()).stdout(captured.try_clone()?).get_program().to_owned();
    let status = supervisor::run(command).map_err(|error| NotRunnable::at_start(&launcher, error))?;
    captured.rewind().and_then(|()| captured.read_to_end(&mut bytes))?;
    Ok((status, bytes))
}
