//! Debian's LAMMPS and HPC Challenge.

use std::{env, fs};

use rankscope_testkit::{Job, Mpi};

/// `LAMMPS_RANKS=64 scripts/test lammps_melts_as` tries more ranks.
#[test]
fn lammps_melts_as_under_open_mpi() {
    let ranks = env::var("LAMMPS_RANKS").map_or(4, |ranks| ranks.parse().unwrap());
    let job = Job::of(Mpi::OpenMpi4, ranks, "lmp").args(["-in", "/usr/share/lammps/examples/melt/in.melt"]);
    let thermodynamics = |log: &str| {
        let table = log.lines().skip_while(|line| !line.trim().starts_with("Step"));
        table.take_while(|line| !line.starts_with("Loop time")).map(String::from).collect::<Vec<_>>()
    };
    let (expected, simulated) = (thermodynamics(&job.bare().stdout), job.simulate());
    assert_eq!(expected.len(), 7);
    assert_eq!(thermodynamics(&simulated.output.stdout), expected);
    assert_eq!(simulated.report()["complete"], true);
}

#[test]
fn hpc_challenge_reports_success() {
    // The example's input, with a smaller matrix.
    let script = r"[ $RANKSCOPE_RANK = 0 ] && sed -E 's/^1000( +Ns)/200\1/' $0 >hpccinf.txt; exec hpcc";
    let job =
        Job::of(Mpi::OpenMpi4, 4, "sh").args(["-c", script, "/usr/share/doc/hpcc/examples/_hpccinf.txt"]);
    let run = job.simulate();
    let results = fs::read_to_string(run.folder().join("hpccoutf.txt")).unwrap();
    for verdict in
        ["Success=1", "CommWorldProcs=4", "HPL_N=200", "MPIRandomAccess_Errors=0", "PTRANS_residual=0"]
    {
        assert!(results.lines().any(|line| line == verdict), "no {verdict} in: {results}");
    }
    assert!(!results.contains("FAILED"), "{results}");
}
