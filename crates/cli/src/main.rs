//! The `rankscope` program: arguments, launching and exit codes. The work is in the library crates.

mod cache;
mod commands;
mod embedded;
mod empty_run;
mod interruption;
mod launch;
mod machine;
mod mpi_shim;
mod new_run;
mod output;
mod output_file;
mod page;
mod part;
mod reading;
mod run_folder;
mod scenario;
mod simulation;
mod size;
mod workers;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

use crate::launch::program::NotRunnable;

/// The exit status for input that a command cannot use, as for a bad argument.
const BAD_INPUT: u8 = 2;

const EXAMPLES: &str = "\
Examples:
  rankscope run -o RUN -- mpirun -n 4 ./app       record a job
  rankscope view RUN                              see it in a browser";

/// What an MPI program did and why it was slow, without recompiling it.
#[derive(Parser)]
#[command(version, max_term_width = 100, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: commands::CliCommand,
}

fn main() -> ExitCode {
    Cli::parse().command.execute().unwrap_or_else(|error| {
        say(format_args!("{error:#}"));
        error.downcast_ref().map_or(ExitCode::from(BAD_INPUT), NotRunnable::exit_code)
    })
}

/// Tells the user something on standard error: in one write, because ranks share it, and with no panic if
/// it is closed.
fn say(message: impl Display) {
    let _ = io::stderr().write_all(format!("rankscope: {message}\n").as_bytes());
}
