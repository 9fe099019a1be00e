//! Time-independent traces, which `smpirun -replay` must play to the end.

use std::fs;
use std::path::PathBuf;

use rankscope_testkit::{FinishedJob, Job, Mpi, Program, Smpirun, output};

use super::{assert_refused, export};

/// The run, each rank's actions but for computation, and SimGrid's time for them at 1 MB/s.
fn replayed(program: &str) -> (FinishedJob, Vec<Vec<String>>, f64) {
    let run = Job::new(Mpi::OpenMpi4, program).record();
    let list = run.folder().join("trace");
    output(&mut export(&run.path(), "simgrid-ti", &list)).expect_success();
    let actions = |file| {
        let text = fs::read_to_string(PathBuf::from(file)).unwrap();
        let actions = text.lines().map(|line| line.split_once(' ').unwrap().1.to_owned());
        actions.filter(|action| !action.starts_with("compute")).collect()
    };
    let actions = fs::read_to_string(&list).unwrap().lines().map(actions).collect();
    let cluster = "<cluster id='c' prefix='n' suffix='' radical='0-7' speed='1Gf' bw='1MBps' lat='1us'/>";
    let hosts = (0..Program::named(program).ranks).map(|host| format!("n{host}"));
    let seconds = Smpirun::new(cluster, hosts).replay(&list, &[]);
    (run, actions, seconds)
}

#[test]
fn every_message_is_written_and_simgrid_replays_it() {
    for program in
        ["ring", "wildcard_completions", "persistent", "send_modes", "duplicate_comms", "matched_probe"]
    {
        let (run, actions, seconds) = replayed(program);
        let traffic = run.report().traffic("p2p");
        assert!(!traffic.is_empty());
        for (origin, target, messages, bytes, _) in traffic {
            let tally = |rank: u64, names: [&str; 2], peer: u64| {
                let lines = actions[rank as usize].iter().map(|action| action.split(' ').collect::<Vec<_>>());
                let lines = lines.filter(|words| names.contains(&words[0]) && words[1] == peer.to_string());
                lines.fold((0, 0), |sum, words| (sum.0 + 1, sum.1 + words[3].parse::<u64>().unwrap()))
            };
            assert_eq!(tally(origin, ["send", "isend"], target), (messages, bytes), "{program}");
            assert_eq!(tally(target, ["recv", "irecv"], origin), (messages, bytes), "{program}");
            assert!(seconds > bytes as f64 / 1.1e6, "{program} took {seconds} s");
        }
    }
}

#[test]
fn simgrid_replays_every_collective() {
    let (_, actions, _) = replayed("collectives_blocking");
    let kinds = "barrier bcast reduce allreduce scan exscan gather gatherv scatter scatterv allgather allgatherv \
                 alltoall alltoallv reducescatter";
    for kind in kinds.split(' ') {
        assert!(actions[1].iter().any(|action| action.split(' ').next() == Some(kind)), "no {kind}");
    }
}

#[test]
fn what_the_format_cannot_carry_is_named() {
    for (program, text) in [
        ("rows_and_columns", "collectives of some of the ranks (MPI_"),
        ("one_sided", "one-sided communication (MPI_Accumulate, "),
        ("collectives_nonblocking", "non-blocking collectives (MPI_Iallgather, "),
        ("paused", "lacks calls in its timelines"),
    ] {
        let run = Job::new(Mpi::OpenMpi4, program).record();
        let list = run.folder().join("trace");
        assert_refused(output(&mut export(&run.path(), "simgrid-ti", &list)), text);
        assert!(!list.exists());
    }
}
