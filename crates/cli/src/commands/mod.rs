//! One module a command. Each has an `Args` and an `execute`; an error is printed and exits 2.

mod calibrate;
mod compile;
mod demo;
mod diff;
mod doctor;
mod events;
mod export;
mod help;
mod import;
mod keep;
mod pack;
mod place;
mod replay;
mod report;
mod run;
mod simulate;
mod srun;
mod view;

use std::process::ExitCode;

use crate::workers::worker;

#[derive(clap::Subcommand)]
pub enum CliCommand {
    Demo(demo::DemoArgs),
    Run(run::RunArgs),
    Report(report::ReportArgs),
    View(view::ViewArgs),
    Diff(diff::DiffArgs),
    Pack(pack::PackArgs),
    Export(export::ExportArgs),
    Calibrate(calibrate::CalibrateArgs),
    Replay(replay::ReplayArgs),
    Simulate(simulate::SimulateArgs),
    Import(import::ImportArgs),
    #[command(name = "__events", hide = true)]
    Events(events::EventsArgs),
    Doctor(doctor::DoctorArgs),
    Place(place::PlaceArgs),
    /// Run mpicc with mpe.h and smpi/smpi.h at hand, or build for a simulation with no MPI
    #[command(after_help = compile::C_EXAMPLES)]
    Cc(compile::CompileArgs),
    /// The same with mpicxx
    #[command(name = "c++", after_help = compile::CXX_EXAMPLES)]
    Cxx(compile::CompileArgs),
    /// The same with mpifort, and mpe_logf.h
    #[command(after_help = compile::FORTRAN_EXAMPLES)]
    Fc(compile::CompileArgs),
    Completions(help::CompletionsArgs),
    Manual(help::ManualArgs),
    #[command(name = rankscope_rank_buffer::settings::SRUN_COMMAND, hide = true)]
    Srun(srun::SrunArgs),
    #[command(name = rankscope_rank_buffer::settings::KEEP_COMMAND, hide = true)]
    Keep(keep::KeepArgs),
    #[command(name = doctor::RANK_COMMAND, hide = true)]
    DoctorRank(doctor::DoctorRankArgs),
    #[command(name = calibrate::RANK_COMMAND, hide = true)]
    CalibrateRank(calibrate::RankArgs),
    #[command(name = worker::COMMAND, hide = true)]
    Worker(worker::OneWorkerArgs),
}

impl CliCommand {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Demo(args) => demo::execute(args),
            Self::Simulate(args) => simulate::execute(args),
            Self::Run(args) => run::execute(args),
            Self::Report(args) => report::execute(args),
            Self::View(args) => view::execute(args),
            Self::Diff(args) => diff::execute(args),
            Self::Pack(args) => pack::execute(args),
            Self::Export(args) => export::execute(args),
            Self::Calibrate(args) => calibrate::execute(args),
            Self::CalibrateRank(args) => calibrate::execute_rank(args),
            Self::Replay(args) => replay::execute(args),
            Self::Import(args) => import::execute(args),
            Self::Events(args) => events::execute(args),
            Self::Doctor(args) => doctor::execute(args),
            Self::DoctorRank(args) => doctor::execute_rank(args),
            Self::Place(args) => place::execute(args),
            Self::Cc(args) => compile::execute(compile::C, args),
            Self::Cxx(args) => compile::execute(compile::CXX, args),
            Self::Fc(args) => compile::execute(compile::FORTRAN, args),
            Self::Completions(args) => help::completions(args),
            Self::Manual(args) => help::manual(args),
            Self::Srun(args) => srun::execute(args),
            Self::Worker(args) => worker::execute(args),
            Self::Keep(args) => keep::execute(args),
        }
    }
}
