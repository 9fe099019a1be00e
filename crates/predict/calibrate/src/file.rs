//! A model as a platform file.

use crate::model::{LinearCost, SizeRange};
use crate::{FittedModel, Measurements};

/// A cluster of `hosts` with one core each, any two of which communicate as the measured ranks did.
pub fn platform_file(measurements: &Measurements, model: &FittedModel, hosts: u32) -> String {
    let Measurements { mpi, hosts: [first, second], rendezvous_from, poll, .. } = measurements;
    let factors = |which: usize| list(&model.factors, |factors| format!("{:.4e}", factors[which]));
    let overhead = |rows: &[SizeRange<LinearCost>]| {
        list(rows, |[fixed, per_byte]| format!("{fixed:.4e}:{per_byte:.4e}"))
    };
    let settings = [
        ("network/crosstraffic", "0".into()),
        ("network/TCP-gamma", "0".into()),
        ("network/weight-S", "0".into()),
        ("smpi/coll-selector", if mpi.contains("Open MPI") { "ompi" } else { "mpich" }.into()),
        ("smpi/async-small-thresh", rendezvous_from.to_string()),
        ("smpi/send-is-detached-thresh", rendezvous_from.to_string()),
        ("smpi/test", format!("{poll:.3e}")),
        ("smpi/iprobe", format!("{poll:.3e}")),
        ("smpi/lat-factor", factors(0)),
        ("smpi/bw-factor", factors(1)),
        ("smpi/os", overhead(&model.send)),
        ("smpi/ois", overhead(&model.isend)),
        ("smpi/or", overhead(&model.receive)),
    ];
    let config =
        settings.map(|(key, value)| format!("    <prop id=\"{key}\" value=\"{value}\"/>\n")).concat();
    let misfit = model.misfit(measurements);
    format!(
        r#"<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<!-- Made by rankscope calibrate from {mpi}, between {first} and {second}.
     The fit is off by {mean:.1}% on average, and by {worst:.1}% at worst. -->
<platform version="4.1">
  <config>
{config}  </config>
  <cluster id="calibrated" prefix="host" suffix="" radical="0-{last_host}" speed="1Gf" core="1"
           bw="{bandwidth:.0}Bps" lat="{latency:.2}ns" limiter_link="{both_ways:.0}Bps"
           loopback_bw="10GBps" loopback_lat="0s">
    <prop id="rankscope/self" value="{to_self}"/>
  </cluster>
</platform>
"#,
        mpi = for_comment(mpi),
        first = for_comment(first),
        second = for_comment(second),
        mean = 100.0 * misfit.mean,
        worst = 100.0 * misfit.worst,
        last_host = hosts - 1,
        bandwidth = model.bandwidth,
        // A message crosses two cables.
        latency = model.latency / 2.0 * 1e9,
        both_ways = 2.0 * model.bandwidth / model.duplex,
        to_self = overhead(&model.to_self),
    )
}

fn list<T: Copy>(rows: &[SizeRange<T>], value: impl Fn(T) -> String) -> String {
    rows.iter().map(|row| format!("{}:{}", row.above, value(row.value))).collect::<Vec<_>>().join(";")
}

/// A comment in XML cannot hold two hyphens in a row.
fn for_comment(text: &str) -> String {
    text.replace(|letter: char| !letter.is_ascii_graphic(), " ").replace("--", "__")
}
