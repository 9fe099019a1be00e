//! `rankscope pack`: a run as one file.

use std::fs::{self, Permissions};
use std::io::BufWriter;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use rankscope_format::Run;

use crate::interruption;
use crate::reading::open;

const EXAMPLES: &str = "\
Examples:
  rankscope pack RUN -o melt.run";

/// Put a run and its symbols into one file, which opens anywhere without MPI or the program
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A run's folder, or a packed run
    run: PathBuf,

    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// Replace FILE if it exists
    #[arg(long)]
    force: bool,
}

pub fn execute(Args { run, output, force }: Args) -> anyhow::Result<ExitCode> {
    let name = output.display();
    if let Ok(existing) = fs::metadata(&output) {
        ensure!(existing.is_file(), "{name} is not a plain file; name the file to write");
        ensure!(force, "{name} exists; --force replaces it");
    }
    let run = open(&run)?;
    let folder = output.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
    let folder = fs::canonicalize(folder).with_context(|| format!("cannot write {name}"))?;
    ensure!(
        folder != fs::canonicalize(&run.path)?,
        "{name} would become part of the run; write it elsewhere"
    );
    write(&run, &folder, &output).with_context(|| format!("cannot write {name}"))?;
    Ok(ExitCode::SUCCESS)
}

/// The file appears whole or not at all.
fn write(run: &Run, folder: &Path, output: &Path) -> anyhow::Result<()> {
    let draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    let path = draft.path().to_owned();
    interruption::first(move || fs::remove_file(path))?;
    run.pack(&mut BufWriter::new(&draft))?;
    draft.persist(output).map_err(|failed| failed.error)?;
    Ok(())
}
