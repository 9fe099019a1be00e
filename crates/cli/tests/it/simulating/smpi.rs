//! SMPI's source interface. The program checks itself.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rankscope_testkit::{Job, Mpi, output, programs, rankscope};
use tempfile::TempDir;

use super::{PLAIN, UNMEASURED, simulate, start};

fn build(name: &str, flags: &[&str]) -> PathBuf {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let mut compiler = rankscope();
    compiler.args(["cc", "-g", "-Wall", "-Wextra", "-Werror"]).args(flags).env("MPICC", "mpicc.openmpi");
    output(compiler.arg(programs().join("smpi_interface.c")).arg("-o").arg(&program)).expect_success();
    program
}

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| build("smpi_simulated", &["--simulated"]));

#[test]
fn samples_run_as_many_bodies_as_in_simgrid() {
    for part in ["loops", "statements", "charges"] {
        simulate(2, UNMEASURED, &*PROGRAM, part);
    }
    let refused = start(2, PLAIN, &*PROGRAM, "call_in_sample").finish().output;
    assert!(
        !refused.status.success() && refused.stderr.contains("MPI_Barrier was called in the body"),
        "{refused}"
    );
}

#[test]
fn shared_allocations_are_folded_and_cost_their_full_size() {
    let run = simulate(3, UNMEASURED, &*PROGRAM, "allocations 256");
    assert_eq!(run.report().traffic("p2p"), [(0, 1, 2, 8 << 20, 0)]);
    simulate(
        2,
        &format!("{UNMEASURED} --cfg smpi/auto-shared-malloc-thresh:3000000"),
        &*PROGRAM,
        "automatic",
    );
    simulate(2, &format!("{UNMEASURED} --cfg smpi/shared-malloc:local"), &*PROGRAM, "by_site");
}

#[test]
fn all_ranks_can_read_the_result_of_a_shared_call() {
    simulate(3, UNMEASURED, &*PROGRAM, "calls");
}

#[test]
fn smpi_exit_needs_no_finalize() {
    assert_eq!(simulate(2, PLAIN, &*PROGRAM, "exit").report()["complete"], true);
}

#[test]
fn a_program_replays_a_trace() {
    let folder = TempDir::new().unwrap();
    let trace = folder.path().join("trace.txt");
    let lines =
        "0 compute 1e9\n0 isend 1 7 1000000 2\n0 wait 0 1 7\n1 recv 0 7 1000000 2\n0 barrier\n1 barrier\n";
    fs::write(&trace, lines).unwrap();
    let options = format!("{PLAIN} --cfg smpi/cpu-threshold:0.5");
    let report = simulate(2, &options, &*PROGRAM, &format!("replay {}", trace.display())).report();
    assert_eq!(report.traffic("p2p"), [(0, 1, 1, 1_000_000, 0)]);
    assert!((report.seconds(1, "MPI_Recv") - 1.001002).abs() < 1e-7, "{}", report["calls"]);

    fs::write(&trace, "0 barrier\n1 jump 3\n").unwrap();
    let refused = start(2, PLAIN, &*PROGRAM, &format!("replay {}", trace.display())).finish().output;
    assert!(refused.status.code() == Some(2) && refused.stderr.contains("trace.txt:2"), "{refused}");
}

#[test]
fn one_binary_also_runs_in_full_on_a_real_mpi() {
    let program = build("smpi_real", &[]);
    Job::of(Mpi::OpenMpi4, 2, &program).args(["unsimulated"]).bare();
    simulate(2, UNMEASURED, &program, "calls");
}
