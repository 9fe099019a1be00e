//! Debian's LAMMPS and HPC Challenge compute the same recorded as bare.

use std::fs;

use rankscope_testkit::Mpi;

use super::script;

#[test]
fn lammps_melts_the_same() {
    let run = script(
        Mpi::OpenMpi4,
        "melt='lmp -screen none -in /usr/share/lammps/examples/melt/in.melt -log'
         $MPIRUN -n 2 $melt bare
         $RANKSCOPE run -o run -- $MPIRUN -n 2 $melt recorded",
    );
    let thermodynamics = |log| {
        let log = fs::read_to_string(run.folder().join(log)).unwrap();
        let table = log.lines().skip_while(|line| !line.trim().starts_with("Step"));
        table.take_while(|line| !line.starts_with("Loop time")).map(String::from).collect::<Vec<_>>()
    };
    assert_eq!(thermodynamics("bare").len(), 7);
    assert_eq!(thermodynamics("recorded"), thermodynamics("bare"));

    let report = run.report();
    assert_eq!(report["complete"], true);
    assert!(report.count(0, "MPI_Send") > 1000);
    assert_eq!(report.count(0, "MPI_Send"), report.count(1, "MPI_Irecv"));
    crate::predicting::assert_replays(&run.path());
}

#[test]
fn hpc_challenge_verifies_the_same() {
    // The example's input, with a smaller matrix and a grid of 1 by 2 ranks.
    let run = script(
        Mpi::OpenMpi4,
        r"sed -E 's/^1000( +Ns)/300\1/; s/^2( +Ps)/1\1/' /usr/share/doc/hpcc/examples/_hpccinf.txt >hpccinf.txt
          $MPIRUN -n 2 hpcc
          mv hpccoutf.txt bare
          $RANKSCOPE run -o run -- $MPIRUN -n 2 hpcc",
    );
    let verdicts = |file| {
        let keys = [
            "Success",
            "HPL_Anorm1",
            "HPL_BnormI",
            "PTRANS_residual",
            "MPIRandomAccess_Errors",
            "MPIFFT_maxErr",
        ];
        let text = fs::read_to_string(run.folder().join(file)).unwrap();
        let lines =
            text.lines().filter(|line| line.split_once('=').is_some_and(|(key, _)| keys.contains(&key)));
        lines.map(String::from).collect::<Vec<_>>()
    };
    assert!(verdicts("bare").len() == 6 && verdicts("bare").contains(&"Success=1".into()));
    assert_eq!(verdicts("hpccoutf.txt"), verdicts("bare"));
    assert_eq!(run.report()["complete"], true);
    crate::predicting::assert_replays(&run.path());
}
