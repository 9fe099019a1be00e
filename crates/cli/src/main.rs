//! The `rankscope` program: arguments, launching and exit codes. The work is in the library crates.

mod commands;
mod reading;

use std::process::ExitCode;

use clap::Parser;

/// The exit status for input that a command cannot use, as for a bad argument.
const BAD_INPUT: u8 = 2;

/// What an MPI program did and why it was slow, without recompiling it.
#[derive(Parser)]
#[command(version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    Cli::parse().command.execute().unwrap_or_else(|error| {
        eprintln!("rankscope: {error:#}");
        ExitCode::from(BAD_INPUT)
    })
}
