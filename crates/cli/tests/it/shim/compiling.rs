//! Programs built with our own headers and modules.

use std::path::Path;
use std::process::Command;

use rankscope_testkit::{FinishedJob, Job, Mpi, Program, output, programs, rankscope};
use tempfile::TempDir;

/// Builds a listed program as `a.out`.
fn build(command: &mut Command, program: &Program, folder: &Path) {
    let sources = program.sources.iter().map(|source| programs().join(source));
    output(command.args(sources).args(&program.flags).current_dir(folder)).expect_success();
}

/// Each program checks its own results.
fn simulate(command: &[&str], name: &str) -> FinishedJob {
    let (program, folder) = (Program::named(name), TempDir::new().unwrap());
    build(rankscope().args(command).arg("--simulated"), &program, folder.path());
    let run =
        Job::of(Mpi::Abi, program.ranks, folder.path().join("a.out")).args(program.arguments).simulate();
    assert_eq!(run.report()["complete"], true, "{name}: {}", run.output);
    run
}

#[test]
fn c_and_cpp() {
    let strict = ["cc", "-Wall", "-Wextra", "-pedantic", "-Werror"];
    assert_eq!(simulate(&strict, "ring").output.sorted_lines(), ["rank 0 of 2: sum 1", "rank 1 of 2: sum 1"]);
    simulate(&strict, "callbacks");
    simulate(&strict, "collectives_nonblocking_c");
    assert!(simulate(&["c++"], "throwing_handler").output.stdout.starts_with("caught"));
}

#[test]
fn fortran_in_each_binding() {
    for binding in ["mpif", "mpi", "f08"] {
        for program in ["sentinels", "irregular_signatures", "mixed_languages"] {
            simulate(&["fc", "-fallow-argument-mismatch"], &format!("{program}_{binding}"));
        }
    }
}

#[test]
fn with_no_mpi_installed_a_program_is_built_for_simulation_and_says_so() {
    let folder = TempDir::new().unwrap();
    for tool in ["cc", "as", "ld"] {
        std::os::unix::fs::symlink(Path::new("/usr/bin").join(tool), folder.path().join(tool)).unwrap();
    }
    let without_mpi = |command| {
        let mut rankscope = rankscope();
        rankscope.arg(command).env("PATH", folder.path()).env_remove("MPICC").env_remove("MPIFC");
        rankscope
    };
    build(&mut without_mpi("cc"), &Program::named("ring"), folder.path());
    let alone = output(&mut Command::new(folder.path().join("a.out")));
    assert!(!alone.status.success() && alone.stderr.contains("rankscope simulate"), "{alone}");

    let refused = output(without_mpi("fc").arg("app.f90"));
    assert!(refused.status.code() == Some(2) && refused.stderr.contains("no gfortran"), "{refused}");
}
