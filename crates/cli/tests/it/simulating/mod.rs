//! `rankscope simulate` and `demo`: time, faults and SMPI's interface.

mod demo;
mod faults;
mod kills;
mod semantics;
mod smpi;
mod threads;
mod time;

use std::ffi::{OsStr, OsString};

use rankscope_testkit::{FinishedJob, Job, Mpi, RunningJob, rankscope};
use tempfile::TempDir;

const PLAIN: &str = "--latency 2us --bandwidth 1GBps";
const UNMEASURED: &str = "--latency 2us --bandwidth 1GBps --cfg smpi/simulate-computation:no";

/// The option for a platform of one host.
fn platform_with_cores(folder: &TempDir, cores: u32) -> String {
    let path = folder.path().join(format!("{cores}.xml"));
    let host = format!(
        "<cluster id='c' prefix='n' suffix='' radical='0' speed='1Gf' core='{cores}' bw='1GBps' lat='1us'/>"
    );
    std::fs::write(&path, format!("<platform version='4.1'>{host}</platform>")).unwrap();
    format!("--platform {}", path.display())
}

/// The command line of a simulation. `options` and `arguments` are split at spaces.
fn command_line(ranks: u32, options: &str, program: impl AsRef<OsStr>, arguments: &str) -> Vec<OsString> {
    let words = |text: &str| text.split_whitespace().map(OsString::from).collect::<Vec<_>>();
    let options = words(&format!("simulate -o run -n {ranks} {options} --"));
    [vec![rankscope().get_program().into()], options, vec![program.as_ref().into()], words(arguments)]
        .concat()
}

fn start_command(words: Vec<OsString>) -> RunningJob {
    Job::of(Mpi::OpenMpi4, 1, &words[0]).start_command(words)
}

fn start(ranks: u32, options: &str, program: impl AsRef<OsStr>, arguments: &str) -> RunningJob {
    start_command(command_line(ranks, options, program, arguments))
}

#[track_caller]
fn simulate(ranks: u32, options: &str, program: impl AsRef<OsStr>, arguments: &str) -> FinishedJob {
    let run = start(ranks, options, program, arguments).finish();
    assert!(run.output.status.success(), "{}", run.output);
    run
}

/// What a program has printed as `name=value`.
#[track_caller]
fn figure(printed: &str, name: &str) -> f64 {
    let value =
        printed.split_whitespace().find_map(|word| word.strip_prefix(name)?.strip_prefix('=')?.parse().ok());
    value.unwrap_or_else(|| panic!("no {name} in {printed}"))
}
