//! Every command that writes keeps the old output until the new is whole. `tests/keeps-old-output` has the steps.

use rankscope_testkit::{Build, Job, Mpi, root};

const MACHINE: &str = "--latency 2us --bandwidth 1GBps";

/// Each command, and the same made to fail. `$RUN` is a recorded run, and `$RING` a program.
fn commands() -> Vec<[String; 2]> {
    let mut commands: Vec<_> = [
        ("run -o out $FORCE -- $MPIRUN -n 2 $RING", "$RING", "./typo"),
        ("run -o out $FORCE -- sh -c '$MPIRUN -n 2 $RING'", "$RING", "$RING; kill -INT $PPID; exec sleep 9"),
        (&format!("simulate -q -n 2 {MACHINE} -o out $FORCE -- $RING"), "$RING", "false"),
        (&format!("replay $RUN {MACHINE} -o out $FORCE"), "$RUN", "$RING"),
        ("demo -o out $FORCE", "demo", "demo --typo"),
        ("pack $RUN -o out $FORCE", "$RUN", "typo"),
        ("report $RUN --html out $FORCE", "$RUN", "typo"),
        ("calibrate --seconds 0 -o out $FORCE -- $MPIRUN -n 2", "-n 2", "-n 1"),
    ]
    .map(|(command, right, wrong)| [command.to_owned(), command.replace(right, wrong)])
    .into();
    for format in ["otf2", "perfetto", "paje", "ompi-prof", "simgrid-ti", "csv", "parquet"] {
        commands.push(["$RUN", "typo"].map(|run| format!("export {run} --to {format} -o out $FORCE")));
    }
    let manual = "manual -o out $FORCE".to_owned();
    commands.push([manual.clone(), manual + " --typo"]);
    commands
}

#[test]
fn the_old_output_survives_an_existing_target_a_link_a_full_disk_an_interrupt_and_a_failure() {
    let job = Job::new(Mpi::OpenMpi4, "ring").args(["300"]);
    let recorded = job.record();
    let ring = Job::new(Mpi::OpenMpi4, "ring").command_line().pop().unwrap();
    let job = job.env("RUN", recorded.path()).env("RING", ring).env("MPIRUN", Mpi::OpenMpi4.mpirun());
    let interrupter = Build::without_mpi(["interrupt_at_sync.c"]).library().display().to_string();
    for pair in commands() {
        let [command, failing] = pair.map(|line| format!("exec {} {line}", env!("CARGO_BIN_EXE_rankscope")));
        let script = root().join("tests/keeps-old-output").display().to_string();
        let checked = job.start_command([&script, &command, &failing, &interrupter]).finish().output;
        assert!(checked.status.success(), "{command}: {checked}");
    }
}
