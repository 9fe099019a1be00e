//! `-o` and `--force` never cost the user a file.

use std::fs;

use rankscope_testkit::{Mpi, Report, output, test_on};

use super::{assert_laps, assert_ring_recorded, assert_says, script};

const MPI: Mpi = Mpi::Mpich4;

#[test]
fn each_run_gets_a_new_name() {
    let run = script(MPI, "for laps in 1 2; do $RANKSCOPE run -- $MPIRUN -n 2 $RING $laps; done");
    assert_says(&run.output, 0, "rankscope-2");
    for laps in [1, 2] {
        assert_laps(&Report::of(run.folder().join(format!("rankscope-{laps}"))), laps);
    }
}

#[test]
fn an_existing_run_is_refused_before_anything_starts() {
    let run =
        script(MPI, "$RANKSCOPE run -o run -- $MPIRUN -n 2 $RING; $RANKSCOPE run -o run -- touch started");
    assert_says(&run.output, 2, "run already exists");
    assert!(!run.folder().join("started").exists());
    assert_laps(&run.report(), 10);
}

#[test]
fn force_spares_what_is_not_a_run() {
    for (make, kept) in [
        ("mkdir run; echo mine >run/job", "run/job"),
        ("mkdir run; echo mine >run/note-1.txt", "run/note-1.txt"),
        ("mkdir run; echo mine >run/thesis.tex", "run/thesis.tex"),
        ("echo mine >run", "run"),
    ] {
        for (place, status, message) in [("", 2, "is not a run"), ("$MPIRUN -n 1", 0, "")] {
            let run = script(MPI, &format!("{make}; {place} $RANKSCOPE run -o run --force -- $RING"));
            assert_says(&run.output, status, message);
            assert_eq!(fs::read_to_string(run.folder().join(kept)).unwrap(), "mine\n");
        }
    }
}

#[test]
fn force_replaces_a_run_and_keeps_the_users_files_in_it() {
    let run = script(
        MPI,
        "$RANKSCOPE run -o run -- $MPIRUN -n 3 $RING 1
         touch run/plot.png run/rank-2.rsc run/host-other.rsc
         $RANKSCOPE run -o run --force -- $MPIRUN -n 2 $RING 4",
    );
    assert_ring_recorded(&run, 4);
    assert!(run.path().join("plot.png").exists() && !run.path().join("rank-2.rsc").exists());
    assert!(!run.path().join("host-other.rsc").exists());
}

#[test]
fn force_keeps_the_run_when_the_program_is_missing() {
    let run =
        script(MPI, "$RANKSCOPE run -o run -- $MPIRUN -n 2 $RING; $RANKSCOPE run -o run --force -- ./typo");
    assert_says(&run.output, 127, "./typo: no such file");
    assert_laps(&run.report(), 10);
}

#[test]
fn a_job_that_does_not_end_well_is_kept_beside_the_run_that_it_was_to_replace() {
    for launch in
        ["$RANKSCOPE run -o run --force -- $MPIRUN -n 2", "$MPIRUN -n 2 $RANKSCOPE run -o run --force --"]
    {
        let run = script(
            MPI,
            &format!(
                r#"$RANKSCOPE run -o run -- $MPIRUN -n 2 $RING 1
                   mpicc.mpich $CLUSTER/../programs/bad_end.c -o bad; touch go
                   for attempt in 1 2; do {launch} ./bad exit || true; done
                   rm bad go
                   {launch} true"#
            ),
        );
        assert_laps(&run.report(), 1);
        let mut names: Vec<_> =
            fs::read_dir(run.folder()).unwrap().map(|it| it.unwrap().file_name()).collect();
        names.sort();
        assert_eq!(names.len(), 3, "{names:?}");
        assert!(names[1..].iter().all(|name| Report::of(run.folder().join(name))["complete"] == false));
    }
}

test_on!([openmpi4, mpich4]: force_inside_a_launcher_whichever_rank_is_late);
fn force_inside_a_launcher_whichever_rank_is_late(mpi: Mpi) {
    for delays in ["0.3 0", "0 0.3"] {
        let run = script(
            mpi,
            &format!(
                r#"$RANKSCOPE run -o run -- $MPIRUN -n 2 $RING 1
                   rank='sleep $0; exec $RANKSCOPE run -o run --force -- $RING 4'
                   set -- {delays}
                   $MPIRUN -n 1 sh -c "$rank" $1 : -n 1 sh -c "$rank" $2"#
            ),
        );
        assert_ring_recorded(&run, 4);
    }
}

#[test]
fn inside_a_launcher_an_existing_run_is_kept_and_gains_the_job() {
    let run = script(MPI, "for laps in 1 2; do $MPIRUN -n 2 $RANKSCOPE run -o run -- $RING $laps; done");
    assert_eq!(run.output.sorted_lines().len(), 4);
    for job in [1, 2] {
        let json = output(run.command("report").args(["--json", "--job", &job.to_string()])).stdout;
        assert_laps(&Report::parse(&json), job);
    }
}

#[test]
fn inside_a_launcher_the_name_is_required() {
    assert_says(&script(MPI, "$MPIRUN -n 1 $RANKSCOPE run -- $RING").output, 2, "-o RUN is required");
}
