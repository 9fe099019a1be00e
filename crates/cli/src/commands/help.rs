//! `rankscope completions` and `rankscope manual`: the help texts, for shells and for `man`.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::reading::print;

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
}

pub fn completions(CompletionsArgs { shell }: CompletionsArgs) -> anyhow::Result<ExitCode> {
    // The generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut public_commands(), "rankscope", &mut script);
    print(|out| out.write_all(&script))?;
    Ok(ExitCode::SUCCESS)
}

pub fn manual(ManualArgs { output }: ManualArgs) -> anyhow::Result<ExitCode> {
    fs::create_dir_all(&output)
        .and_then(|()| clap_mangen::generate_to(public_commands(), &output))
        .with_context(|| format!("cannot write into {}", output.display()))?;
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
    fn every_example_in_a_help_text_is_accepted() {
        let (root, mut examples) = (super::public_commands(), 0);
        for help in root.get_subcommands().chain([&root]).filter_map(clap::Command::get_after_help) {
            for line in help.to_string().lines().filter(|line| line.starts_with("  ")) {
                let Some(start) = line.find("rankscope ") else { continue };
                let command =
                    line[start..].split("  ").next().unwrap().split(['>', '|', '&']).next().unwrap();
                if let Err(error) = crate::Cli::try_parse_from(command.split_whitespace()) {
                    panic!("{command}: {error}");
                }
                examples += 1;
            }
        }
        assert!(examples > 20);
    }
}
