//! `rankscope calibrate`: a platform file that behaves as the user's MPI does, and the ranks that measure it.

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::bail;
use rankscope_analysis::words;
use rankscope_calibrate::{FittedModel, Measurements, measure, platform_file};
use rankscope_format::{Bytes, Nanos};
use rankscope_report::text::harmless;

use crate::launch::own_job::{self, MpiLibraryArgs};
use crate::output_file::OutputFile;
use crate::reading::print;
use crate::say;

pub const RANK_COMMAND: &str = "__calibrate";
/// Past this spread between repetitions, the user is warned.
const NOISY: f64 = 0.25;

const EXAMPLES: &str = "\
Examples:
  rankscope calibrate -o cluster.xml -- mpirun -n 2 --map-by node
  rankscope calibrate -o cluster.xml -- srun -N 2 -n 2";

/// Measure an MPI and its network, and write a platform file that behaves like them
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct CalibrateArgs {
    /// The platform file to write
    #[arg(short, long, value_name = "PLATFORM.xml")]
    output: PathBuf,

    /// Replace the file if it exists
    #[arg(long)]
    force: bool,

    /// How many hosts the platform gets
    #[arg(long, value_name = "N", default_value_t = 1024, value_parser = clap::value_parser!(u32).range(2..=1 << 22))]
    hosts: u32,

    #[command(flatten)]
    rank: RankArgs,

    /// A launcher that starts two ranks, without a program
    #[arg(last = true, required = true, value_name = "LAUNCHER")]
    launcher: Vec<OsString>,
}

#[derive(clap::Args)]
pub struct RankArgs {
    /// For about how long to measure
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(0..=3600))]
    seconds: u32,

    #[command(flatten)]
    mpi: MpiLibraryArgs,
}

pub fn execute(
    CalibrateArgs { output, force, hosts, rank, launcher }: CalibrateArgs,
) -> anyhow::Result<ExitCode> {
    let file = OutputFile::claim(&output, force)?;
    let measurements = launch(&launcher, &rank)?;
    let model = FittedModel::fit(&measurements);
    file.write(|out| out.write_all(platform_file(&measurements, &model, hosts).as_bytes()))?;
    print(|out| summarise(out, &measurements, &model))?;
    if measurements.noise > NOISY {
        say("the timings vary much; give each rank a core of its own on an idle machine, or more --seconds");
    }
    say(format_args!("wrote {0}; use it with `rankscope replay RUN --platform {0}`", output.display()));
    Ok(ExitCode::SUCCESS)
}

pub fn execute_rank(RankArgs { seconds, mpi }: RankArgs) -> anyhow::Result<ExitCode> {
    if let Some(measurements) = measure(mpi.library.as_deref(), Duration::from_secs(seconds.into()))? {
        print(|out| out.write_all(measurements.to_lines().as_bytes()))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn launch(launcher: &[OsString], rank: &RankArgs) -> anyhow::Result<Measurements> {
    let words = rank.mpi.command_line(launcher, [RANK_COMMAND, "--seconds", &rank.seconds.to_string()])?;
    let (status, bytes) = own_job::run(crate::launch::command(&words))?;
    let printed = String::from_utf8_lossy(&bytes);
    Measurements::other_lines(&printed).for_each(|line| drop(writeln!(std::io::stderr(), "{line}")));
    match Measurements::from_output(&printed) {
        Some(measurements) => Ok(measurements),
        None if status.success() => {
            bail!("nothing was measured; after `--` name only a launcher, as in `mpirun -n 2`")
        }
        None => bail!("nothing was measured: the launcher ended with {status}"),
    }
}

fn summarise(out: &mut dyn Write, measurements: &Measurements, model: &FittedModel) -> std::io::Result<()> {
    let Measurements { mpi, hosts: [first, second], rendezvous_from, noise, timings, .. } = measurements;
    let place = if first == second { format!("within {first}") } else { format!("from {first} to {second}") };
    writeln!(out, "{}\n", harmless(&format!("{mpi}, {place}")))?;
    let (time, size) =
        (|seconds| words::time(Nanos::from_seconds(seconds)), |bytes| words::size(Bytes(bytes)));
    let best_rate = timings.iter().map(|size| size.bytes as f64 / size.one_way).fold(0.0, f64::max);
    let misfit = model.misfit(measurements);
    writeln!(out, "Latency      {}", time(timings[0].one_way))?;
    writeln!(out, "Bandwidth    {}/s at best", size(best_rate as u64))?;
    writeln!(out, "Eager limit  {} B", words::count(rendezvous_from.saturating_sub(1)))?;
    writeln!(out, "Overheads    {} to send, {} to receive", time(timings[0].send), time(timings[0].receive))?;
    writeln!(
        out,
        "Fit's error  {} on average, {} at worst (at {}); repetitions spread by {}\n",
        words::percent(misfit.mean),
        words::percent(misfit.worst),
        size(misfit.worst_bytes),
        words::percent(*noise)
    )?;
    writeln!(out, "    Size    One way   Fit   Exchange   Fit      Burst   Fit  To itself")?;
    for timings in timings.iter().filter(|size| size.bytes.is_power_of_two() && size.bytes.ilog2() % 2 == 0) {
        write!(out, "{:>8}", size(timings.bytes))?;
        for (measured, modelled) in timings.patterns().into_iter().zip(model.patterns(timings.bytes)) {
            write!(
                out,
                "{:>11}{:>+5}%",
                time(measured),
                (100.0 * (modelled / measured - 1.0)).round() as i64
            )?;
        }
        writeln!(out, "{:>11}", time(timings.to_self))?;
    }
    Ok(())
}
