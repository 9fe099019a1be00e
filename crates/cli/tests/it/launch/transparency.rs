//! Streams, signals and the exit status are the command's own.

use std::os::unix::process::ExitStatusExt;

use rankscope_testkit::{Job, Mpi, Signal, output, rankscope, test_on, wait_until};

use super::{script, start_script};

const MPI: Mpi = Mpi::OpenMpi4;

#[test]
fn input_output_and_status_pass_through() {
    let run = script(MPI, r#"printf 'a\nb' | $RANKSCOPE run -- $MPIRUN -n 1 sh -c 'cat; exit 7'"#);
    assert_eq!((run.output.status.code(), run.output.stdout.as_str()), (Some(7), "a\nb"));
}

#[test]
fn arguments_after_the_program_are_its_own() {
    let run = script(MPI, r#"$RANKSCOPE run -- $MPIRUN -n 1 printf '[%s]' -- --help '' 'a b' -o"#);
    assert_eq!(run.output.stdout, "[--][--help][][a b][-o]");
}

#[test]
fn a_closed_standard_error_does_not_change_the_status() {
    let run = script(MPI, "$RANKSCOPE run -o run -- sh -c '$MPIRUN -n 2 $RING; exit 3' 2>/dev/full");
    assert_eq!(run.output.status.code(), Some(3));
}

#[test]
fn signals_reach_the_command() {
    let traps = "trap 'echo got USR1' USR1; trap 'exit 9' TERM; echo ready; while :; do sleep 0.05; done";
    let job = start_script(MPI, &format!("exec $RANKSCOPE run -- sh -c \"{traps}\""));
    job.wait_for_line("ready");
    job.signal(Signal::USR1);
    job.wait_for_line("got USR1");
    job.signal(Signal::TERM);
    assert_eq!(job.finish().output.status.code(), Some(9));
}

#[test]
fn a_signal_to_the_whole_group_reaches_the_command_once() {
    // Python's handler would merge two signals, but its wake-up descriptor gets a byte for each.
    let count = "import os, signal, time
reader, writer = os.pipe2(os.O_NONBLOCK)
signal.set_wakeup_fd(writer)
signal.signal(signal.SIGUSR1, lambda *_: None)
for target in 0, os.getppid(), 0:
    os.kill(target, signal.SIGUSR1)
    time.sleep(0.7)
    print(len(os.read(reader, 9)))";
    let run = script(MPI, &format!("exec $RANKSCOPE run -- python3 -c '{count}'"));
    assert_eq!(run.output.stdout, "1\n1\n1\n", "{}", run.output);
}

#[test]
fn death_by_a_signal_passes_through() {
    let run = script(MPI, "exec $RANKSCOPE run -- sh -c 'kill -TERM $$'");
    assert_eq!(run.output.status.signal(), Some(Signal::TERM.as_raw()));
}

#[test]
fn killing_rankscope_kills_the_command() {
    let job = start_script(MPI, "exec $RANKSCOPE run -- sh -c 'echo pid $$; exec sleep 100'");
    let program = format!("/proc/{}/exe", job.wait_for_line("pid "));
    job.signal(Signal::KILL);
    wait_until("the command is dead", || std::fs::read_link(&program).err());
}

#[test]
fn the_command_starts_with_the_callers_signal_settings() {
    let show = "grep -E '^Sig(Blk|Ign)' /proc/self/status";
    let run = script(MPI, &format!("trap '' HUP; {show}; $RANKSCOPE run -- {show}"));
    let lines: Vec<_> = run.output.stdout.lines().collect();
    assert_eq!(lines[..2], lines[2..]);
}

test_on!([openmpi4, mpich4]: a_terminated_job_is_summarised);
fn a_terminated_job_is_summarised(mpi: Mpi) {
    let job = Job::new(mpi, "ring").args(["2000000000"]).run_options(["--totals-only"]).start();
    wait_until("the job passes messages", || {
        let report = output(rankscope().arg("report").arg(job.path()));
        report.stdout.contains("MPI_Sendrecv").then_some(())
    });
    job.signal(Signal::TERM);
    let run = job.finish();
    assert!(run.output.stderr.contains("The job died"), "{}", run.output);
    assert_eq!(run.report()["complete"], false);
}
