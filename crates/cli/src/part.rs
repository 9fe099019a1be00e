//! The options that choose a job of a run, and a part of that job.

use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use rankscope_analysis::part::{self, JobClock};
use rankscope_analysis::phases::Phases;
use rankscope_analysis::{timeline_bytes, words};
use rankscope_format::{Nanos, RegionId, Run};
use rankscope_report::text::harmless;

use crate::reading::{unopened, with_progress};

#[derive(Clone, Default, PartialEq, clap::Args)]
#[command(next_help_heading = "Part of the run")]
pub struct PartArgs {
    /// Which job of a script, from 1 [default: the one with the most core-seconds]
    #[arg(long, value_name = "N")]
    pub job: Option<u32>,

    /// Leave out what came before this time from the job's start, such as 90, 1.5min or 200ms
    #[arg(long, value_name = "TIME", value_parser = time)]
    from: Option<Nanos>,

    /// Leave out what came after this time
    #[arg(long, alias = "until", value_name = "TIME", value_parser = time)]
    to: Option<Nanos>,

    /// Only this phase, by its number in the report, or `loop` for the longest loop
    #[arg(long, value_name = "N", conflicts_with_all = ["from", "to"])]
    phase: Option<String>,

    /// Only the time inside one of the program's own regions
    #[arg(long, value_name = "NAME", allow_hyphen_values = true)]
    pub region: Option<String>,
}

fn time(text: &str) -> Result<Nanos, &'static str> {
    const UNITS: [(&str, f64); 7] =
        [("ns", 1e-9), ("us", 1e-6), ("ms", 1e-3), ("min", 60.0), ("s", 1.0), ("h", 3600.0), ("", 1.0)];
    let text = text.trim().to_lowercase();
    let seconds = UNITS
        .iter()
        .find_map(|(unit, size)| Some(text.strip_suffix(unit)?.trim().parse::<f64>().ok()? * size));
    let seconds = seconds.filter(|seconds| (0.0..1e9).contains(seconds));
    seconds
        .map(Nanos::from_seconds)
        .ok_or("expected a time that is not negative, such as 90, 1.5min or 200ms")
}

impl PartArgs {
    pub fn between(from: Nanos, to: Nanos) -> Self {
        Self { from: Some(from), to: Some(to), ..Self::default() }
    }

    pub fn is_whole_job(&self) -> bool {
        *self == Self { job: self.job, ..Self::default() }
    }

    /// Opens what the options choose, with its symbols.
    pub fn open(&self, path: &Path) -> anyhow::Result<Run> {
        self.narrow(rankscope_symbols::open_job(path, self.job).map_err(|error| unopened(path, &error))?)
    }

    pub fn narrow(&self, run: Run) -> anyhow::Result<Run> {
        let run =
            if self.from.or(self.to).is_some() || self.phase.is_some() { self.in_time(&run)? } else { run };
        Ok(match &self.region {
            Some(name) => part::in_region(&run, region(&run, name)?)?,
            None => run,
        })
    }

    fn in_time(&self, run: &Run) -> anyhow::Result<Run> {
        let path = harmless(&run.path.to_string_lossy());
        ensure!(timeline_bytes(run) > 0, "{path} has no timeline, which a part of a run comes from");
        let clocks =
            with_progress("Aligning clocks", |progress| rankscope_wait_states::align_clocks(run, progress))?;
        let clock = JobClock::new(run, &clocks);
        let end = run.ranks.iter().map(|rank| clock.since_start(rank, rank.end())).max().unwrap_or_default();
        let (name, from, to) = match &self.phase {
            Some(wanted) => phase(&Phases::of(run, &clocks)?, wanted).with_context(|| path.clone())?,
            None => {
                let (from, to) = (self.from.unwrap_or_default(), self.to.map_or(end, |to| to.min(end)));
                ensure!(
                    from < end,
                    "--from {} is past the end of {path}, at {}",
                    words::time(from),
                    words::time(end)
                );
                ensure!(from < to, "--to {} is not after --from {}", words::time(to), words::time(from));
                (format!("{} to {}", words::time(from), words::time(to)), from, to)
            }
        };
        let stops = run.ranks.iter().filter_map(|rank| Some(clock.since_start(rank, rank.timeline_end?.1)));
        if let Some(stop) = stops.min().filter(|&stop| stop < to) {
            bail!("the timeline of {path} stops at {}, so a part must end before that", words::time(stop));
        }
        Ok(clock.between(run, name, from, to)?)
    }
}

fn phase(phases: &Phases, wanted: &str) -> anyhow::Result<(String, Nanos, Nanos)> {
    let mut numbered = phases.all.iter().zip(1..);
    let found = if wanted.eq_ignore_ascii_case("loop") {
        numbered.filter(|(phase, _)| phase.time_loop.is_some()).max_by_key(|(phase, _)| phase.to - phase.from)
    } else {
        numbered.find(|&(_, number)| wanted.parse::<u32>() == Ok(number))
    };
    let (phase, number) = found.ok_or_else(|| {
        let all: Vec<_> =
            phases.all.iter().zip(1..).map(|(phase, number)| format!("{number} ({})", phase.kind)).collect();
        anyhow!("there is no phase {wanted:?}; the phases are {}", all.join(", "))
    })?;
    Ok((format!("phase {number} ({})", phase.kind), phase.from, phase.to))
}

pub fn region(run: &Run, name: &str) -> anyhow::Result<RegionId> {
    const NAMED: usize = 20;
    let path = harmless(&run.path.to_string_lossy());
    let states = || (0..).map(RegionId).zip(run.regions.all()).filter(|(_, region)| !region.is_instant);
    let Some((id, _)) = states().find(|(_, region)| region.name == name) else {
        let names: Vec<_> = states().take(NAMED).map(|(_, region)| format!("{:?}", region.name)).collect();
        ensure!(
            !names.is_empty(),
            "{path} has no regions; a program marks them with MPE's calls and `rankscope cc`"
        );
        bail!("{path} has no region {name:?}; it has {}", names.join(", "));
    };
    ensure!(timeline_bytes(run) > 0, "{path} has no timeline, which the totals of a region come from");
    Ok(id)
}
