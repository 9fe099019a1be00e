//! One module a command. Each has an `Args` and an `execute`; an error is printed and exits 2.

mod diff;
mod pack;
mod report;
mod run;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    Run(run::Args),
    Report(report::Args),
    Diff(diff::Args),
    Pack(pack::Args),
}

impl Command {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Run(args) => run::execute(args),
            Self::Report(args) => report::execute(args),
            Self::Diff(args) => diff::execute(args),
            Self::Pack(args) => pack::execute(args),
        }
    }
}
