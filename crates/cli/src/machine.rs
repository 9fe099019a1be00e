//! The arguments that describe a machine to predict on, for `replay` and `simulate`.

use std::path::PathBuf;

use anyhow::bail;
use rankscope_engine::{CollectiveSelector, Machine, ModelSettings};
use rankscope_platform::{HostId, Platform, Setting, place, units};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Machine")]
pub struct MachineArgs {
    /// A platform in SimGrid's XML, such as `rankscope calibrate` writes
    #[arg(long, value_name = "FILE.xml", conflicts_with_all = ["latency", "bandwidth"])]
    pub platform: Option<PathBuf>,

    /// The host of each rank, one a line; without it, ranks go round the platform's hosts
    #[arg(long, value_name = "FILE", requires = "platform", conflicts_with = "ranks_per_host")]
    pub hostfile: Option<PathBuf>,

    /// Between any two hosts of a plain cluster, such as 2us
    #[arg(long, value_name = "TIME", value_parser = units::seconds)]
    pub latency: Option<f64>,

    /// Of each host of a plain cluster, such as 25GBps or 100Gbps
    #[arg(long, value_name = "RATE", value_parser = units::bandwidth)]
    pub bandwidth: Option<f64>,

    /// Put this many consecutive ranks on each host; a plain cluster's hosts get as many cores
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub ranks_per_host: Option<u32>,

    /// A parameter of the model, under SimGrid's name, such as smpi/coll-selector:mpich
    #[arg(long, value_name = "KEY:VALUE")]
    pub cfg: Vec<String>,
}

impl MachineArgs {
    /// Whether no option says anything of a machine.
    pub fn is_empty(&self) -> bool {
        let Self { platform, hostfile, latency, bandwidth, ranks_per_host, cfg } = self;
        platform.is_none()
            && hostfile.is_none()
            && latency.or(*bandwidth).is_none()
            && ranks_per_host.is_none()
            && cfg.is_empty()
    }

    /// Places `ranks`, and prints any warnings. `selector` chooses collectives unless a setting does.
    pub fn build(&self, ranks: u32, selector: CollectiveSelector) -> anyhow::Result<Machine> {
        let (machine, warnings) = self.read(ranks, selector)?;
        warnings.iter().for_each(|warning| crate::say(format_args!("warning: {warning}")));
        Ok(machine)
    }

    /// As [`Self::build`], but returns the warnings.
    pub fn read(&self, ranks: u32, selector: CollectiveSelector) -> anyhow::Result<(Machine, Vec<String>)> {
        let per_host = self.ranks_per_host.unwrap_or(1);
        let (mut platform, settings) = match (&self.platform, self.latency.zip(self.bandwidth)) {
            (Some(path), _) => (Platform::read(path)?, ModelSettings::simgrid()),
            (None, Some((latency, bandwidth))) => (
                Platform::plain(ranks.div_ceil(per_host), per_host, latency, bandwidth),
                ModelSettings::plain(),
            ),
            (None, None) => {
                bail!("name a machine: --platform FILE.xml, or both --latency 2us and --bandwidth 25GBps")
            }
        };
        let arguments: Vec<_> =
            self.cfg.iter().map(|text| Setting::from_argument(text)).collect::<Result<_, _>>()?;
        let mut settings = settings.selecting(selector);
        let unused = settings.read(&mut platform, &arguments)?;
        let warnings = platform.warnings().iter().chain(&unused).map(ToString::to_string).collect();

        let firsts = place(&platform, ranks.div_ceil(per_host), self.hostfile.as_deref())?;
        let hosts: Vec<HostId> = (0..ranks).map(|rank| firsts[(rank / per_host) as usize]).collect();
        Ok((Machine { platform: platform.into(), hosts, settings }, warnings))
    }
}
