//! Jobs across two hosts, which `tests/cluster` makes from namespaces.

use rankscope_testkit::{FinishedJob, Mpi, Report, test_on};
use serde_json::json;

use super::{RING_OUTPUT, assert_laps, assert_ring_recorded, assert_says, script};

/// Runs `commands` on the first host. `./rank` prints its host and what is preloaded, then becomes `ring`.
pub fn on_cluster(mpi: Mpi, wrapper: &str, commands: &str) -> FinishedJob {
    script(
        mpi,
        &format!(
            r#"unset OMPI_MCA_btl OMPI_MCA_oob_tcp_if_include HYDRA_IFACE UCX_TLS I_MPI_FABRICS I_MPI_HYDRA_IFACE FI_TCP_IFACE
               export FI_PROVIDER=tcp
               printf '#!/bin/sh\necho "host $(hostname) ${{LD_PRELOAD##*/}}"\nexec %s\n' $RING >rank
               chmod +x rank
               exec $CLUSTER/two-hosts {wrapper} sh -ec '{commands}'"#
        ),
    )
}

#[track_caller]
fn assert_both_hosts_recorded(run: &FinishedJob, preloaded: &str) {
    assert_ring_recorded(run, 10);
    let hosts: Vec<_> =
        run.output.sorted_lines().into_iter().filter(|line| line.starts_with("host")).collect();
    assert_eq!(hosts, ["alpha", "beta"].map(|host| format!("host {host} {preloaded}")));
}

test_on!([openmpi4, openmpi5]: open_mpi_beside_the_users_x);
fn open_mpi_beside_the_users_x(mpi: Mpi) {
    let run = on_cluster(
        mpi,
        "",
        r#"$RANKSCOPE run -o "a \$b" -- timeout 100 $MPIRUN -H alpha,beta -N 1 -x HOME -x LD_PRELOAD=libm.so.6 ./rank
           mv "a \$b" run"#,
    );
    assert_both_hosts_recorded(&run, "librankscope_record.so:libm.so.6");
}

test_on!([mpich4, mpich5, intel]: hydra);
fn hydra(mpi: Mpi) {
    let run = on_cluster(mpi, "", "$RANKSCOPE run -o run -- $MPIRUN -hosts alpha,beta -ppn 1 -n 2 ./rank");
    assert_both_hosts_recorded(&run, "librankscope_record.so");
}

test_on!([mpich4, mpich5]: hydra_told_to_pass_no_environment);
fn hydra_told_to_pass_no_environment(mpi: Mpi) {
    let options = "-genvlist FI_PROVIDER -genv LD_PRELOAD libm.so.6 -hosts alpha,beta -n 2";
    let run = on_cluster(mpi, "", &format!("$RANKSCOPE run -o run -- $MPIRUN {options} ./rank"));
    assert_both_hosts_recorded(&run, "librankscope_record.so:libm.so.6");
}

fn under_slurm(mpi: Mpi, commands: &str) {
    assert_both_hosts_recorded(&on_cluster(mpi, "$CLUSTER/with-slurm", commands), "librankscope_record.so");
}

#[test]
fn around_srun() {
    under_slurm(Mpi::Mpich4, "$RANKSCOPE run -o run -- srun -N 2 --mpi=pmi2 --export=NONE ./rank");
}

#[test]
fn inside_srun() {
    under_slurm(Mpi::Mpich4, "srun -N 2 --mpi=pmi2 $RANKSCOPE run -o run -- ./rank");
}

#[test]
fn around_a_script_in_a_batch_job() {
    under_slurm(
        Mpi::OpenMpi4,
        r#"echo "$MPIRUN -N 1 ./rank" >job.sh
           sbatch -N 2 --output log --wrap "$RANKSCOPE run -o run -- sh job.sh; touch done"
           until [ -e done ]; do sleep 0.1; done
           grep -q MPI_Sendrecv log
           cat log"#,
    );
}

#[test]
fn three_steps_of_a_batch_script() {
    let commands = r#"for ranks in 1 2 1; do echo "srun -N $ranks --mpi=pmi2 ./rank"; done >job.sh
                      sbatch -N 2 --output log --wrap "$RANKSCOPE run -o run -- sh job.sh; touch done"
                      until [ -e done ]; do sleep 0.1; done"#;
    let report = on_cluster(Mpi::Mpich4, "$CLUSTER/with-slurm", commands).report();
    let jobs = report.rows("jobs").iter().map(|job| json!([job["ranks"], job["complete"]]));
    assert_eq!(Vec::from_iter(jobs), [1, 2, 1].map(|ranks| json!([ranks, true])));
}

/// Slurm's versions differ in whether a list's value or the caller's wins, so the expectation is the bare job's.
#[test]
fn every_form_of_export_records_and_keeps_the_users_libraries() {
    let jobs = [
        "srun --export=ALL,LD_PRELOAD=libm.so.6",
        "srun --export NONE",
        "env SRUN_EXPORT_ENV=NONE srun",
        "env LD_PRELOAD=libm.so.6 srun --export=NONE",
        "./wrapped --export=ALL,LD_PRELOAD=libm.so.6",
        "./wrapped --export NONE",
    ];
    let compare = |(number, job)| {
        let job = format!("{job} -N 2 --mpi=pmi2 ./rank");
        format!(
            r#"{job} | sort >bare
               $RANKSCOPE run -o run{number} -- {job} | sed -E "s/librankscope_record.so:?//" | sort | diff bare -
               "#
        )
    };
    let comparisons: String = jobs.iter().enumerate().map(compare).collect();
    let wrapper = r##"printf "#!/bin/sh\nexec srun \"\$@\"\n" >wrapped; chmod +x wrapped"##;
    let run = on_cluster(Mpi::Mpich4, "$CLUSTER/with-slurm", &format!("{wrapper}\n{comparisons}"));
    assert!(run.output.status.success(), "{}", run.output);
    (0..jobs.len())
        .for_each(|number| assert_laps(&Report::of(run.folder().join(format!("run{number}"))), 10));
}

test_on!([openmpi4, openmpi5]: a_host_that_cannot_read_the_cache_runs_unrecorded);
fn a_host_that_cannot_read_the_cache_runs_unrecorded(mpi: Mpi) {
    let run = on_cluster(
        mpi,
        "",
        r#"mkdir cache; cp $RANKSCOPE cache; ssh beta mount -t tmpfs tmpfs $PWD/cache
           RANKSCOPE_CACHE=cache cache/rankscope run -o run -- $MPIRUN -H alpha,beta -N 1 ./rank"#,
    );
    assert_says(&run.output, 0, "beta cannot read");
    assert_eq!(run.output.sorted_lines()[2..], RING_OUTPUT);
    assert_eq!(run.report()["missing_ranks"], json!([1]));
}

/// Has `place` write `hosts` for four ranks of which the first talks to the last, and starts them with `launch`.
fn assert_placed(mpi: Mpi, wrapper: &str, launch: &str) {
    let machine = "--latency 1ms --bandwidth 1GBps";
    let commands = format!(
        r#"printf "0 send 3 0 9\n3 recv 0 0 9\n1 send 2 0 9\n2 recv 1 0 9\n" >trace
           $RANKSCOPE replay trace {machine} -o run
           $RANKSCOPE place run {machine} --ranks-per-host 2 --hosts alpha,beta -o hosts
           {launch} sh -c "echo rank \${{OMPI_COMM_WORLD_RANK:-\${{PMI_RANK:-\$SLURM_PROCID}}}} \$(hostname)""#
    );
    let run = on_cluster(mpi, wrapper, &commands);
    assert!(run.output.status.success(), "{}", run.output);
    let hosts = std::fs::read_to_string(run.folder().join("hosts")).unwrap();
    assert!(
        ["alpha\nbeta\nbeta\nalpha\n", "beta\nalpha\nalpha\nbeta\n"].contains(&hosts.as_str()),
        "{hosts}"
    );
    let wanted: Vec<_> =
        hosts.lines().enumerate().map(|(rank, host)| format!("rank {rank} {host}")).collect();
    let found: Vec<_> =
        run.output.sorted_lines().into_iter().filter(|line| line.starts_with("rank ")).collect();
    assert_eq!(found, wanted);
}

test_on!([openmpi4, openmpi5, mpich4]: ranks_start_where_place_has_put_them);
fn ranks_start_where_place_has_put_them(mpi: Mpi) {
    let options = if mpi.is_open_mpi() { "--bind-to none --hostfile hosts --map-by seq" } else { "-f hosts" };
    assert_placed(mpi, "", &format!("$MPIRUN -n 4 {options}"));
}

#[test]
fn srun_starts_ranks_where_place_has_put_them() {
    assert_placed(
        Mpi::Mpich4,
        "$CLUSTER/with-slurm",
        "SLURM_HOSTFILE=hosts srun -n 4 --distribution=arbitrary",
    );
}
