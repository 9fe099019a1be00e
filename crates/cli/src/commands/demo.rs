//! `rankscope demo`: a first look, which needs neither an MPI nor a compiler.

use std::io;
use std::path;
use std::process::ExitCode;

use anyhow::bail;
use rankscope_engine::CollectiveSelector;
use rankscope_format::WorldRank;
use rankscope_report::text::{self, SummaryLength, TerminalStyle};
use rankscope_simulator::SimulatedProgram;

use crate::cache::LibraryCache;
use crate::embedded::DEMO;
use crate::machine::MachineArgs;
use crate::output::OutputArgs;
use crate::simulation::{judge, run_job};
use crate::{page, reading};

const EXAMPLES: &str = "\
Examples:
  rankscope demo -o first       then open first/report.html";

const RANKS: u32 = 16;

/// Simulate a small, imbalanced solver, print its diagnosis and write its page
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct DemoArgs {
    #[command(flatten)]
    output: OutputArgs,
}

pub fn execute(args: DemoArgs) -> anyhow::Result<ExitCode> {
    let cluster = MachineArgs {
        platform: None,
        hostfile: None,
        latency: Some(2e-6),
        bandwidth: Some(12.5e9),
        ranks_per_host: Some(4),
        cfg: vec!["smpi/simulate-computation:no".into()],
    };
    let machine = cluster.build(RANKS, CollectiveSelector::OpenMpi)?;
    let new_run = args.output.create()?;
    let unpacked = LibraryCache::unpack_together(&DEMO, &path::absolute(&new_run.folder)?);
    let (_, folder) = unpacked.inspect_err(|_| new_run.discard())?;
    let [solver, source] = DEMO.each_ref().map(|file| folder.join(file.file_name));
    let program = SimulatedProgram {
        first_rank: WorldRank(0),
        command: &[solver.into()],
        title: "the demo's solver".into(),
    };
    let (end, _) = run_job((&cluster, &machine), &[program], &new_run, u64::MAX, true)?;
    let (fault, status) = judge(end);
    if fault.is_some() || !status.success() {
        new_run.discard();
        bail!("the demonstration failed: {}", fault.unwrap_or(status.to_string()));
    }

    let run = new_run.finish(|_| true);
    let page = run.join("report.html");
    let opened = reading::open(&run)?;
    let summary =
        text::summary(&reading::analyse(&opened), TerminalStyle::of(&io::stdout()), SummaryLength::Screen);
    page::write(&run, (&Default::default(), &Default::default()), &page, false, false, args.output.force)?;
    reading::print(|out| {
        writeln!(out, "\n{summary}")?;
        writeln!(out, "The page, with the timeline: {}", page.display())?;
        writeln!(out, "The solver's source:         {}", source.display())?;
        writeln!(out, "Your own program:            rankscope run -- mpirun -n 4 ./app")
    })?;
    Ok(ExitCode::SUCCESS)
}
