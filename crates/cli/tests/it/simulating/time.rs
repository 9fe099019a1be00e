//! Simulated time: clocks, computation, and agreement with SimGrid.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use rankscope_testkit::{Build, Mpi, output, root};
use tempfile::TempDir;

use super::{PLAIN, UNMEASURED, figure, platform_with_cores, simulate, start};

fn program() -> PathBuf {
    Build::new(Mpi::OpenMpi4, ["simulated_time.c"]).executable()
}

pub(super) fn workload(name: &str) -> PathBuf {
    root().join(format!("bench/workloads/{name}.c"))
}

#[test]
fn every_clock_and_sleep_follows_simulated_time() {
    let run = simulate(2, UNMEASURED, program(), "sleeps");
    for (clock, error) in [("wtime", 1e-5), ("clock_gettime", 1e-5), ("gettimeofday", 1e-5), ("time", 1.0)] {
        assert!((figure(&run.output.stdout, clock) - 4001.75).abs() < error, "{clock}: {}", run.output);
    }
    assert!((run.report().seconds(0, "MPI_Barrier") - 4001.75).abs() < 1e-5);
}

#[test]
fn every_other_way_to_sleep_or_to_tell_time_does_too() {
    simulate(2, UNMEASURED, Build::new(Mpi::OpenMpi4, ["libc_time.c"]).executable(), "");
}

#[test]
fn short_pieces_of_computation_are_charged_and_their_measuring_is_not() {
    let printed = simulate(1, PLAIN, program(), "pieces").output.stdout;
    let [whole, cut, empty] = ["whole", "cut", "empty"].map(|name| figure(&printed, name));
    assert!(cut > 0.6 * whole && cut < 1.5 * whole && empty < 0.25 * whole, "{printed}");
}

#[test]
fn polls_between_short_pieces_of_computation_do_not_grow_dearer() {
    let printed = simulate(1, PLAIN, program(), "progresses").output.stdout;
    assert!(figure(&printed, "polled") < 4.0 * figure(&printed, "whole"), "{printed}");
}

#[test]
fn only_a_long_loop_on_the_clock_is_hurried() {
    let printed = simulate(1, UNMEASURED, program(), "spins").output.stdout;
    assert!((figure(&printed, "counted") - 1e-3).abs() < 1e-6, "{printed}");
    assert!(figure(&printed, "reads") < 8e6, "{printed}");
}

#[test]
fn a_poll_costs_what_a_real_one_does_on_a_platform_file_too() {
    let folder = TempDir::new().unwrap();
    let options = format!("{} --cfg smpi/simulate-computation:no", platform_with_cores(&folder, 1));
    let printed = simulate(1, &options, program(), "polls").output.stdout;
    assert!((figure(&printed, "took") - 100.0 * 10.2e-6).abs() < 2e-5, "{printed}");
}

#[test]
fn the_end_of_simulated_time_ends_the_simulation_with_a_message() {
    let output = start(1, UNMEASURED, program(), "outlasts").finish().output;
    assert!(output.status.code() == Some(2) && output.stderr.contains("limit of 213 days"), "{output}");
    assert_eq!(output.stdout.matches("days=").count(), 2, "{output}");
}

#[test]
fn computation_is_measured_scaled_shared_or_left_out() {
    let folder = TempDir::new().unwrap();
    let cases = [
        (PLAIN.into(), 1.0),
        (format!("{PLAIN} --cfg smpi/host-speed:4Gf"), 4.0),
        (platform_with_cores(&folder, 1), 2.0),
        (UNMEASURED.into(), 0.0),
    ];
    for (options, factor) in cases {
        let printed = simulate(2, &options, program(), "computes").output.stdout;
        let ratio = figure(&printed, "took") / figure(&printed, "used");
        assert!(ratio >= 0.95 * factor && ratio < 1.4 * factor + 0.001, "{options}: {printed}");
    }
}

#[test]
fn wildcards_resolve_in_simulated_time_and_two_runs_are_identical() {
    let [first, second] = [(); 2].map(|()| simulate(6, UNMEASURED, program(), "wildcards"));
    assert!(figure(&first.output.stdout, "end") > 0.0051);
    assert_eq!(first.output.stdout, second.output.stdout);
    assert!(
        fs::read(first.path().join("ranks.rsc")).unwrap()
            == fs::read(second.path().join("ranks.rsc")).unwrap()
    );
}

#[test]
fn polls_that_cost_more_than_real_ones_are_warned_of() {
    for (cost, is_dear) in [("1e-4", true), ("1e-6", false)] {
        let run = simulate(3, &format!("{UNMEASURED} --cfg smpi/iprobe:{cost}"), program(), "wildcards");
        assert_eq!(run.output.stderr.contains("polls were charged"), is_dear, "{}", run.output);
    }
}

#[test]
fn a_message_takes_the_latency_and_its_size_over_the_bandwidth() {
    let pingpong = Build::new(Mpi::Mpich4, [workload("pingpong")]).executable();
    let run = simulate(2, UNMEASURED, pingpong, "10 100000");
    assert!((figure(&run.output.stdout, "oneway_us") - 102.0).abs() < 0.01, "{}", run.output);
    let report = run.report();
    assert_eq!(report["made_by"], "simulate");
    assert_eq!(report.traffic("p2p"), [(0, 1, 10, 1_000_000, 0), (1, 0, 10, 1_000_000, 0)]);
}

#[test]
fn ranks_behind_a_script_know_their_numbers() {
    let folder = TempDir::new().unwrap();
    let script = folder.path().join("job.sh");
    let text = format!(
        "echo before $PMI_RANK of $PMI_SIZE\n{} wildcards\necho after $PMI_RANK",
        program().display()
    );
    fs::write(&script, text).unwrap();
    let run = simulate(2, UNMEASURED, "sh", script.to_str().unwrap());
    assert_eq!(run.output.sorted_lines()[..4], ["after 0", "after 1", "before 0 of 2", "before 1 of 2"]);
    assert_eq!(run.report()["complete"], true);
}

#[test]
fn the_workloads_take_as_long_as_under_smpirun() {
    let folder = TempDir::new().unwrap();
    let platform = folder.path().join("cluster.xml");
    let cluster = "<?xml version='1.0'?>\n<!DOCTYPE platform SYSTEM \"https://simgrid.org/simgrid.dtd\">\n\
        <platform version='4.1'><cluster id='c' prefix='n' suffix='' radical='0-11' speed='1Gf' bw='1.25GBps' \
        lat='1us' bb_bw='5GBps' bb_lat='1us'/></platform>";
    fs::write(&platform, cluster).unwrap();
    let settings = "--cfg=smpi/simulate-computation:no --cfg=smpi/coll-selector:default";
    for (name, arguments) in [("pingpong", "20 70000"), ("stencil", "5 4096 1"), ("alltoall", "3 128")] {
        let in_folder =
            |command: &mut Command| output(command.current_dir(&folder).env("TMPDIR", folder.path()));
        in_folder(Command::new("smpicc").arg(workload(name)).args(["-o", name])).expect_success();
        let smpirun = format!("-np 12 -platform cluster.xml {settings} ./{name} {arguments}");
        let theirs = in_folder(Command::new("smpirun").args(smpirun.split(' '))).expect_success();
        let program = Build::new(Mpi::OpenMpi4, [workload(name)]).executable();
        let ours =
            simulate(12, &format!("--platform {} {settings}", platform.display()), program, arguments).output;
        let ratio = figure(&ours.stdout, "simtime") / figure(&theirs.stdout, "simtime");
        assert!((ratio - 1.0).abs() < 0.02 && !ours.stdout.contains("ok=0"), "{name}: {ours}\n{theirs}");
    }
}
