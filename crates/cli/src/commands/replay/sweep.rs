//! `replay --sweep`: one replay for each value of a parameter.

use std::collections::BTreeSet;
use std::io;
use std::process::ExitCode;
use std::str::FromStr;

use anyhow::anyhow;
use rankscope_platform::units;
use rankscope_report::json;
use rankscope_report::text::{self, TerminalStyle};

use super::{ReplayArgs, ReplayBasis, scale, status};
use crate::reading::print;

#[derive(Clone)]
pub struct ParameterSweep {
    key: String,
    values: Vec<String>,
}

impl FromStr for ParameterSweep {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "expected KEY=V,V,..., as in latency=1us,5us,25us";
        let (key, values) = text.split_once('=').ok_or(FORM)?;
        let values: Vec<_> =
            values.split(',').map(str::trim).filter(|value| !value.is_empty()).map(String::from).collect();
        if values.is_empty() { Err(FORM) } else { Ok(Self { key: key.trim().into(), values }) }
    }
}

impl ParameterSweep {
    fn normal_key(&self) -> String {
        self.key.to_ascii_lowercase().replace('_', "-")
    }

    pub fn keeps_the_machine(&self) -> bool {
        self.normal_key() == "compute-scale"
    }

    pub fn execute(&self, args: &ReplayArgs, basis: &ReplayBasis) -> anyhow::Result<ExitCode> {
        // Every value is checked before the first replay.
        let (mut all, mut warnings) = (Vec::new(), BTreeSet::new());
        for value in &self.values {
            let args =
                self.with(args, value).map_err(|cause| anyhow!("--sweep {}={value}: {cause}", self.key))?;
            let (machine, own) = basis.machine(&args)?;
            warnings.extend(own);
            all.push((value.as_str(), args, machine));
        }
        warnings.iter().for_each(|warning| crate::say(format_args!("warning: {warning}")));

        basis.own_network.iter().for_each(|own| crate::say(text::own_network(own)));

        let points = all
            .into_iter()
            .map(|(value, args, machine)| Ok((value, basis.play(&basis.replay(&args, &machine))?)));
        let points: Vec<_> = points.collect::<anyhow::Result<_>>()?;
        if args.json {
            print(|out| json::sweep(&self.key, &points, out))?;
        } else {
            print(|out| {
                out.write_all(text::sweep(&self.key, &points, TerminalStyle::of(&io::stdout())).as_bytes())
            })?;
        }
        points.iter().try_fold(ExitCode::SUCCESS, |_, (_, prediction)| status(&args.run, prediction))
    }

    fn with(&self, args: &ReplayArgs, value: &str) -> Result<ReplayArgs, String> {
        let mut args = args.clone();
        let machine = &mut args.machine;
        match self.normal_key().as_str() {
            key @ ("latency" | "bandwidth") if machine.platform.is_some() => {
                return Err(format!(
                    "a platform file has its own; sweep network/{key}-factor=0.5,1,2 instead"
                ));
            }
            "latency" => machine.latency = Some(units::seconds(value)?),
            "bandwidth" => machine.bandwidth = Some(units::bandwidth(value)?),
            "ranks-per-host" if machine.hostfile.is_some() => {
                return Err("--hostfile places the ranks already".into());
            }
            "ranks-per-host" => {
                machine.ranks_per_host =
                    Some(value.parse().ok().filter(|&ranks| ranks > 0).ok_or("expected a count")?);
            }
            "compute-scale" => args.compute_scale = scale(value)?,
            "platform" if machine.latency.or(machine.bandwidth).is_some() => {
                return Err("leave --latency and --bandwidth out".into());
            }
            "platform" => machine.platform = Some(value.into()),
            "hostfile" if machine.platform.is_none() || machine.ranks_per_host.is_some() => {
                return Err("a hostfile needs --platform, and no --ranks-per-host".into());
            }
            "hostfile" => machine.hostfile = Some(value.into()),
            key if key.contains('/') => machine.cfg.push(format!("{}:{value}", self.key)),
            _ => {
                let keys = "latency, bandwidth, ranks-per-host, compute-scale, platform, hostfile";
                return Err(format!("the key is none of {keys}, nor a key of --cfg"));
            }
        }
        Ok(args)
    }
}
