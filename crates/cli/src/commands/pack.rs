//! `rankscope pack`: a run as one file.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::ensure;
use rankscope_format::{Run, layout};

use crate::output_file::OutputFile;
use crate::reading::unopened;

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

    /// Only this job of a script, from 1
    #[arg(long, value_name = "N")]
    job: Option<u32>,
}

pub fn execute(PackArgs { run, output, force, job }: PackArgs) -> anyhow::Result<ExitCode> {
    let file = OutputFile::claim(&output, force)?;
    let jobs = match job {
        Some(_) => rankscope_symbols::open_job(&run, job).map(|job| vec![job]),
        None => rankscope_symbols::open_all(&run),
    };
    let jobs = jobs.map_err(|error| unopened(&run, &error))?;
    ensure!(
        !layout::job_folders(&fs::canonicalize(&run)?).contains(&file.folder),
        "{} would become part of the run; write it elsewhere",
        output.display()
    );
    file.write(|mut out| Run::pack_all(jobs, &mut out))?;
    Ok(ExitCode::SUCCESS)
}
