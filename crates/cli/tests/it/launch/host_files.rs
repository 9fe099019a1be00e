//! The files of a run follow its hosts.

use std::fs;
use std::path::Path;

use rankscope_format::{host_name, layout};
use rankscope_testkit::{Job, Mpi, host_file, test_on};

use super::{assert_ring_recorded, script};

test_on!(All: the_ranks_of_a_host_share_one_file);

fn files_of_blocks(run: &Path) -> Vec<String> {
    let names = fs::read_dir(run).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| ![layout::JOB, layout::SYMBOLS].contains(&&**name)).collect();
    names.sort();
    names
}

fn the_ranks_of_a_host_share_one_file(mpi: Mpi) {
    let run = Job::new(mpi, "ring").ranks(3).record();
    assert_eq!(run.report()["complete"], true);
    assert_eq!(files_of_blocks(&run.path()), [layout::host_file(&host_name())]);
}

#[test]
fn a_busy_rank_writes_in_large_appends() {
    let trace = "strace -y -o calls -e trace=pwrite64";
    let command = format!("$RANKSCOPE run -o run -- $MPIRUN -n 1 {trace} $RING 1000000 : -n 1 $RING 1000000");
    let run = script(Mpi::OpenMpi4, &command);
    assert_ring_recorded(&run, 1_000_000);
    let calls = fs::read_to_string(run.folder().join("calls")).unwrap();
    let writes = calls.lines().filter(|call| call.contains("/host-")).count() as u64;
    let mebibytes = host_file(&run.path()).metadata().unwrap().len() >> 20;
    assert!(mebibytes >= 4 && writes <= mebibytes + 4, "{writes} writes for {mebibytes} MiB");
}

#[test]
fn a_rank_that_may_not_share_has_a_file_of_its_own() {
    let limited = r#"sh -c 'ulimit -f 1000000; exec "$0"'"#;
    let run =
        script(Mpi::OpenMpi4, &format!("$RANKSCOPE run -o run -- $MPIRUN -n 1 {limited} $RING : -n 1 $RING"));
    assert_ring_recorded(&run, 10);
    assert_eq!(files_of_blocks(&run.path()), [layout::host_file(&host_name()), "rank-0.rsc".into()]);
}

#[test]
fn totals_survive_a_disk_that_has_no_room_for_the_timelines() {
    let commands = "mount -t tmpfs -o size=400k tmpfs disk; $RANKSCOPE run -o disk/run -- $MPIRUN -n 2 $RING 400000; cp -r disk/run .";
    let run = script(
        Mpi::OpenMpi4,
        &format!("mkdir disk; exec unshare --map-root-user --mount sh -ec '{commands}'"),
    );
    let report = run.report();
    assert_eq!(report["complete"], false);
    assert!((0..2).all(|rank| report.count(rank, "MPI_Sendrecv") > 1000), "{}", run.output);
}
