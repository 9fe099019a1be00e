//! `rankscope pack`: a run as one file.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;

use crate::output_file::OutputFile;
use crate::reading::open;

const EXAMPLES: &str = "\
Examples:
  rankscope pack RUN -o melt.run";

/// Put a run and its symbols into one file, which opens anywhere without MPI or the program
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct PackArgs {
    /// A run's folder, or a packed run
    run: PathBuf,

    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// Replace FILE if it exists
    #[arg(long)]
    force: bool,
}

pub fn execute(PackArgs { run, output, force }: PackArgs) -> anyhow::Result<ExitCode> {
    let file = OutputFile::claim(&output, force)?;
    let run = open(&run)?;
    ensure!(
        file.folder != fs::canonicalize(&run.path)?,
        "{} would become part of the run; write it elsewhere",
        output.display()
    );
    file.write(|mut out| run.pack(&mut out))?;
    Ok(ExitCode::SUCCESS)
}
