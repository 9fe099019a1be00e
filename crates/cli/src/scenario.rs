//! Saying what a prediction is of.

use rankscope_analysis::words;
use rankscope_engine::Machine;
use rankscope_format::Scenario;

use crate::machine::MachineArgs;

/// The scenario of a prediction on `machine`, which was made from `args`.
pub fn describe(args: &MachineArgs, machine: &Machine) -> Scenario {
    let mut hosts = machine.hosts.clone();
    hosts.sort_unstable();
    hosts.dedup();
    let place = match &args.platform {
        Some(path) => path.display().to_string(),
        None if args.is_empty() => "a machine like the original".into(),
        None => "a plain cluster".into(),
    };
    let options = [
        args.platform.as_ref().map(|path| format!("--platform {}", path.display())),
        args.hostfile.as_ref().map(|path| format!("--hostfile {}", path.display())),
        args.latency.map(|seconds| format!("--latency {}us", rounded(seconds * 1e6))),
        args.bandwidth.map(|rate| format!("--bandwidth {}GBps", rounded(rate / 1e9))),
        args.ranks_per_host.map(|ranks| format!("--ranks-per-host {ranks}")),
    ];
    let settings = args.cfg.iter().map(|setting| format!("--cfg {setting}"));
    Scenario {
        machine: format!("{} of {place}", words::counted(hosts.len() as u64, "host")),
        options: options.into_iter().flatten().chain(settings).collect(),
    }
}

/// Drops the noise that a change of unit adds, as in 1.2999999999999998.
fn rounded(number: f64) -> f64 {
    format!("{number:.11e}").parse().unwrap_or(number)
}
