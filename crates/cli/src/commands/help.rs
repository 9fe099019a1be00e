//! `rankscope completions` and `rankscope manual`: the help texts, for shells and for `man`.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::CommandFactory;
use clap_complete::Shell;
use rankscope_staging::Draft;

use crate::interruption;
use crate::reading::print;
use crate::run_folder::names;

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  rankscope completions bash > ~/.local/share/bash-completion/completions/rankscope
  rankscope completions fish > ~/.config/fish/completions/rankscope.fish
  rankscope completions zsh > ~/.zfunc/_rankscope       with that folder in $fpath";

const MANUAL_EXAMPLES: &str = "\
Examples:
  rankscope manual -o ~/.local/share/man/man1       then: man rankscope-run";

/// Print the script with which a shell completes rankscope's arguments
#[derive(clap::Args)]
#[command(after_help = COMPLETIONS_EXAMPLES)]
pub struct CompletionsArgs {
    #[arg(ignore_case = true)]
    shell: Shell,
}

/// Write a manual page for rankscope and for each command
#[derive(clap::Args)]
#[command(after_help = MANUAL_EXAMPLES)]
pub struct ManualArgs {
    /// The folder for the pages, which replace any earlier ones
    #[arg(short, long, value_name = "FOLDER")]
    output: PathBuf,

    /// Also replace files of the pages' names that are no manual pages of rankscope
    #[arg(long)]
    force: bool,
}

pub fn completions(CompletionsArgs { shell }: CompletionsArgs) -> anyhow::Result<ExitCode> {
    // The generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut public_commands(), "rankscope", &mut script);
    print(|out| out.write_all(&script))?;
    Ok(ExitCode::SUCCESS)
}

pub fn manual(ManualArgs { output, force }: ManualArgs) -> anyhow::Result<ExitCode> {
    let cannot_write = || format!("cannot write into {}", output.display());
    interruption::remove_drafts()?;
    let draft =
        fs::create_dir_all(&output).and_then(|()| Draft::in_folder(&output)).with_context(cannot_write)?;
    clap_mangen::generate_to(public_commands(), draft.path()).with_context(cannot_write)?;
    for page in names(&draft.path()).iter().map(|name| output.join(name)) {
        let is_earlier_page = || fs::read_to_string(&page).is_ok_and(|text| text.contains("\n.TH rankscope"));
        let is_free = page.symlink_metadata().is_err() || page.is_file() && is_earlier_page();
        ensure!(!page.is_dir(), "{} is a folder", page.display());
        ensure!(is_free || force, "{} exists; --force replaces it", page.display());
    }
    draft.install(&[]).with_context(cannot_write)?;
    Ok(ExitCode::SUCCESS)
}

/// Without the hidden commands, which completions would offer.
fn public_commands() -> clap::Command {
    let all = crate::Cli::command();
    clap::Command::new("rankscope")
        .version(env!("CARGO_PKG_VERSION"))
        .about(all.get_about().cloned().unwrap_or_default())
        .after_help(crate::EXAMPLES)
        .subcommand_required(true)
        .subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()).cloned())
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    #[test]
    fn every_command_has_examples_that_are_accepted() {
        let root = super::public_commands();
        for command in root.get_subcommands().chain([&root]) {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let lines = help.lines().filter(|line| line.starts_with("  "));
            let examples: Vec<_> = lines.filter_map(|line| Some(&line[line.find("rankscope ")?..])).collect();
            let name = command.get_name();
            let shows_it = |example: &&str| example.split(' ').take(2).any(|word| word == name);
            assert!(examples.iter().any(shows_it), "{name} has no example");
            for example in examples {
                let words = example.split("  ").next().unwrap().split(['>', '|', '&']).next().unwrap();
                if let Err(error) = crate::Cli::try_parse_from(words.split_whitespace()) {
                    panic!("{words}: {error}");
                }
            }
        }
    }
}
