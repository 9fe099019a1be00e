//! Real programs leave nothing unmatched, and the programs that mislead a matcher get the right pairs.

use rankscope_testkit::{Job, Mpi, programs, python, test_on, tools};
use rankscope_wait_states::{MatchedMessage, MatchingResults, WaitAnalysis, WaitPattern};

use super::analyse;

/// Also checks what must hold for any correct program whose ranks share a clock.
#[track_caller]
fn matched(job: &Job) -> (rankscope_format::Run, WaitAnalysis, Vec<MatchedMessage>) {
    let recorded = job.record();
    let (run, trace, messages) = analyse(&recorded.path());
    let MatchingResults { unmatched, unmatched_others, clock_violations, ref mismatches, .. } =
        trace.matching;
    let faults = (unmatched, unmatched_others, clock_violations, mismatches.len());
    assert_eq!(faults, (0, 0, 0, 0), "{:?}: {:?}", job.command_line(), trace.matching);
    (run, trace, messages)
}

/// Every message that the totals count is matched, and the path and the costs add up.
#[track_caller]
fn wholly_matched(job: &Job) -> (rankscope_format::Run, WaitAnalysis, Vec<MatchedMessage>) {
    let (run, trace, messages) = matched(job);
    let sent =
        run.ranks.iter().flat_map(|rank| rank.totals.p2p.values()).map(|traffic| traffic.messages).sum();
    assert_eq!((trace.matching.messages, trace.matching.not_covered), (sent, 0), "{:?}", job.command_line());
    assert_eq!(trace.critical_path.length, run.span().1 - run.span().0);
    assert!(
        trace.unexplained.0 <= trace.waiting().0 / 100,
        "{:?} of {:?}",
        trace.unexplained,
        trace.waiting()
    );
    (run, trace, messages)
}

#[test]
fn lammps() {
    let input = ["-screen", "none", "-log", "none", "-in", "/usr/share/lammps/examples/melt/in.melt"];
    let (_, trace, _) = wholly_matched(&Job::of(Mpi::OpenMpi4, 4, "lmp").args(input));
    assert!(trace.matching.messages > 5000 && trace.matching.collectives > 100, "{:?}", trace.matching);
}

#[test]
fn hpc_challenge() {
    // The example's input, with a smaller matrix and a grid of 1 by 2 ranks.
    let script = r"sed -E 's/^1000( +Ns)/300\1/; s/^2( +Ps)/1\1/' /usr/share/doc/hpcc/examples/_hpccinf.txt >input.$$
                   mv input.$$ hpccinf.txt && exec hpcc";
    let (_, trace, _) = wholly_matched(&Job::of(Mpi::OpenMpi4, 2, "sh").args(["-c", script]).alone());
    assert!(trace.matching.messages > 1000, "{:?}", trace.matching);
    assert!(trace.polling.iter().any(|polling| polling.count > 1000), "{:?}", trace.polling);
}

#[test]
fn mpi4py_waits_in_its_matched_probe() {
    let job = Job::of(Mpi::OpenMpi4, 2, python()).env("PYTHONPATH", tools().join("mpi4py/openmpi4"));
    let (run, trace, _) = wholly_matched(&job.args([programs().join("matched_probe.py")]));
    let wait = trace.waits.iter().find(|wait| wait.pattern == WaitPattern::LateSender).unwrap();
    assert_eq!((wait.rank.0, wait.cause.unwrap().0.0), (1, 0));
    assert_eq!(run.sites[wait.site.index()].function, "MPI_Mprobe");
}

test_on!(EachAbi: unusual_operations, each_communicator_has_its_own_order, threads, a_gap_on_one_rank, one_rank_past_its_budget);

fn unusual_operations(mpi: Mpi) {
    let programs = "collectives_blocking collectives_nonblocking freed_handles idle_requests intercomm matched_probe \
                    neighbours_nonblocking one_sided persistent rows_and_columns send_modes wildcard_completions";
    let newer = ["isendrecv", "partitioned", "sessions"].into_iter().filter(|_| mpi.has("Mpi4"));
    for name in programs.split_whitespace().chain(newer) {
        wholly_matched(&Job::new(mpi, name));
    }
}

fn each_communicator_has_its_own_order(mpi: Mpi) {
    let (_, _, messages) = wholly_matched(&Job::new(mpi, "duplicate_comms"));
    assert!(messages.iter().map(|message| message.bytes.0).eq((1..=12).map(|ints| 4 * ints)), "{messages:?}");
}

fn threads(mpi: Mpi) {
    let (_, _, messages) = wholly_matched(&Job::new(mpi, "threads"));
    assert_eq!(messages.len(), 2 * 8 * 50);
    assert!(messages.iter().all(|message| message.bytes.0 == 4 * (message.tag as u64 + 1)));
}

fn a_gap_on_one_rank(mpi: Mpi) {
    let (_, trace, messages) = matched(&Job::new(mpi, "paused"));
    let rounds = (1..=10).chain(21..=30).flat_map(|round| [4 * round; 2]);
    assert!(messages.iter().map(|message| message.bytes.0).eq(rounds), "{messages:?}");
    assert_eq!((trace.matching.collectives, trace.matching.not_covered), (20, 30));
}

fn one_rank_past_its_budget(mpi: Mpi) {
    let (_, trace, messages) = matched(&Job::new(mpi, "over_budget").run_options(["--budget", "64KiB"]));
    assert_eq!(messages.iter().filter(|message| message.receive.rank.0 == 1).count(), 1);
    assert_eq!((trace.matching.not_covered, trace.coverage.cut_short.len()), (1, 1));
    assert!(trace.coverage.to < trace.coverage.run_end);
}
