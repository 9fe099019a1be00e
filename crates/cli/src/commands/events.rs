//! `rankscope __events`: the stream of events that the Python package reads.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use rankscope_analysis::timeline_bytes;
use rankscope_format::{Nanos, WorldRank};

use crate::part::PartArgs;

#[derive(clap::Args)]
pub struct EventsArgs {
    run: PathBuf,

    /// Only the ranks that standard input lists
    #[arg(long)]
    chosen_ranks: bool,

    #[arg(long, default_value_t = i64::MIN, allow_negative_numbers = true)]
    first_ns: i64,

    #[arg(long, default_value_t = i64::MAX, allow_negative_numbers = true)]
    last_ns: i64,

    #[command(flatten)]
    part: PartArgs,
}

pub fn execute(args: EventsArgs) -> anyhow::Result<ExitCode> {
    let mut chosen = String::new();
    io::stdin().take(if args.chosen_ranks { u64::MAX } else { 0 }).read_to_string(&mut chosen)?;
    let run = args.part.open(&args.run)?;
    ensure!(timeline_bytes(&run) > 0, "{} has no timeline", args.run.display());
    let find = |word: &str| {
        let rank = word.parse().ok().and_then(|number| run.rank(WorldRank(number)));
        rank.with_context(|| format!("{} has no rank {word}", args.run.display()))
    };
    let ranks: Vec<_> = match args.chosen_ranks {
        true => chosen.split_whitespace().map(find).collect::<Result<_, _>>()?,
        false => run.ranks.iter().collect(),
    };
    let out = io::stdout().as_fd().try_clone_to_owned()?.into();
    rankscope_export::stream_events(&run, &ranks, Nanos(args.first_ns)..=Nanos(args.last_ns), out)?;
    Ok(ExitCode::SUCCESS)
}
