//! The ways that people start jobs on one host.

use rankscope_testkit::{Job, Mpi, Report, output, test_on};

use super::{RING_OUTPUT, assert_laps, assert_ring_recorded, assert_says, script};

test_on!(All: around_the_launcher, inside_the_launcher);
fn around_the_launcher(mpi: Mpi) {
    let run = Job::new(mpi, "ring").record();
    assert_ring_recorded(&run, 10);
    assert_eq!(run.output.sorted_lines(), RING_OUTPUT);
    assert_says(&run.output, 0, "MPI_Sendrecv");
    assert!(run.path().join("symbols.rsc").exists());
}

fn inside_the_launcher(mpi: Mpi) {
    let run = Job::new(mpi, "ring").inside_launcher().record();
    rankscope_testkit::wait_until("rank 0's flush daemon stores symbols", || {
        run.path().join("symbols.rsc").metadata().ok()
    });
    assert_ring_recorded(&run, 10);
    assert_eq!(run.output.sorted_lines(), RING_OUTPUT);
    assert_eq!(run.output.stderr, "");
}

#[test]
fn with_no_launcher() {
    let report = script(Mpi::Mpich4, "$RANKSCOPE run -o run -- $RING").report();
    assert_eq!(report.traffic("p2p"), [(0, 0, 10, 320, 0)]);
}

test_on!([openmpi4, mpich4]: behind_timeout_env_and_a_script, only_some_ranks, two_jobs_in_one_script);
fn behind_timeout_env_and_a_script(mpi: Mpi) {
    let run = script(
        mpi,
        r#"echo 'cd /; $MPIRUN -n 2 $RING' >job.sh
           $RANKSCOPE run -o run -- timeout 100 env LD_PRELOAD=libm.so.6 sh job.sh"#,
    );
    assert_ring_recorded(&run, 10);
}

fn only_some_ranks(mpi: Mpi) {
    let run = script(mpi, "$RANKSCOPE run -o run -- $MPIRUN -n 1 $RING : -n 1 env -u LD_PRELOAD $RING");
    assert_eq!(run.output.sorted_lines(), RING_OUTPUT);
    assert_says(&run.output, 0, "rank 1");
    let report = run.report();
    assert_eq!(report["complete"], false);
    assert_eq!(report.traffic("p2p"), [(0, 1, 10, 320, 0)]);
}

fn two_jobs_in_one_script(mpi: Mpi) {
    let run = script(mpi, "$RANKSCOPE run -o run -- sh -c '$MPIRUN -n 2 $RING 3 && $MPIRUN -n 3 $RING 1'");
    assert_eq!(run.output.sorted_lines().len(), 5);
    assert_says(&run.output, 0, "--job N");
    assert_eq!([0, 1].map(|job| run.report()["jobs"][job]["ranks"].clone()), [2, 3]);
    assert_laps(&Report::parse(&output(run.command("report").args(["--json", "--job", "1"])).stdout), 3);
}

#[test]
fn a_cleared_environment_gets_advice() {
    let run = script(
        Mpi::Mpich4,
        "$RANKSCOPE run -o run -- env -i HYDRA_IFACE=lo UCX_TLS=self,sm $MPIRUN -n 2 $RING",
    );
    assert_eq!(run.output.sorted_lines(), RING_OUTPUT);
    assert_says(&run.output, 0, "dropped LD_PRELOAD");
}

test_on!([openmpi4, openmpi5]: the_users_agent_is_chained, a_program_is_found_where_mpirun_looks);
fn the_users_agent_is_chained(mpi: Mpi) {
    let (prefix, option, name, folder) = match mpi {
        Mpi::OpenMpi4 => ("OMPI_MCA_", "--mca", "orte_fork_agent", ".openmpi"),
        _ => ("PRTE_MCA_", "--prtemca", "odls_base_exec_agent", ".prte"),
    };
    let run = script(
        mpi,
        &format!(
            r#"show='echo $BY $RANKSCOPE_BUDGET'
               export HOME=$PWD
               mkdir {folder}
               echo '{name} = env BY=file' >{folder}/mca-params.conf
               $RANKSCOPE run --budget 1 -- $MPIRUN -x RANKSCOPE_BUDGET=9 -n 1 sh -c "$show"
               export {prefix}{name}='env BY=variable'
               $RANKSCOPE run --budget 2 -- $MPIRUN -x RANKSCOPE_BUDGET=9 -n 1 sh -c "$show"
               unset {prefix}{name}
               $RANKSCOPE run --budget 3 -- $MPIRUN -x RANKSCOPE_BUDGET=9 {option} {name} 'env BY=option' -n 1 sh -c "$show""#
        ),
    );
    assert_eq!(run.output.stdout, "file 1\nvariable 2\noption 3\n", "{}", run.output);
}

fn a_program_is_found_where_mpirun_looks(mpi: Mpi) {
    let run = script(
        mpi,
        "mkdir far; ln -s $RING here; ln -s $RING far/there
         $RANKSCOPE run -o run -- $MPIRUN -n 1 here : --path $PWD/far -n 1 there",
    );
    assert_ring_recorded(&run, 10);
}
