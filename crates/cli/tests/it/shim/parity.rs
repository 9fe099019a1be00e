//! One binary gives the same output, calls and traffic simulated as recorded.
//!
//! `Recorded::program` makes this comparison for every program that it records, as do some tests of
//! recording. Programs that none of them runs are here.

use rankscope_testkit::{Job, Mpi, Report, test_on};

use crate::recording::recorded::Recorded;

test_on!([openmpi4, mpich4]: programs_recorded_nowhere_else);
test_on!([openmpi4, mpich4, openmpi5, mpich5, abi]: each_abis_own_values);

fn programs_recorded_nowhere_else(mpi: Mpi) {
    for name in ["ring", "epochs", "monitored", "early_messages"] {
        Recorded::program(mpi, name);
    }
}

fn each_abis_own_values(mpi: Mpi) {
    assert!(
        Recorded::program(mpi, "translations")
            .job
            .output
            .stdout
            .contains("MPI_DOUBLE_INT (14): 12 bytes in 16")
    );
}

/// Simulates the job that was recorded, on one host as it ran.
#[track_caller]
pub fn assert_same_simulated(job: &Job, recorded: &Recorded) -> Recorded {
    let one_host = ["--ranks-per-host", &recorded.run.world_size.to_string()];
    let simulated = Recorded::unchecked(job.clone().run_options(one_host).simulate());
    simulated.assert_whole();
    assert_eq!(results(&simulated), results(recorded), "output, simulated and recorded");
    for kind in ["p2p", "rma", "collective"] {
        let [found, expected] = [&simulated, recorded].map(|it| it.report.traffic(kind));
        assert_eq!(found, expected, "{kind} traffic, simulated and recorded");
    }
    for rank in 0..recorded.run.world_size.into() {
        let [found, expected] = [&simulated, recorded].map(|it| calls(&it.report, rank));
        assert_eq!(found, expected, "calls and bytes of rank {rank}, simulated and recorded");
    }
    simulated
}

/// Without the lines that tell how an MPI went about its work.
fn results(recorded: &Recorded) -> Vec<&str> {
    let mut lines = recorded.job.output.sorted_lines();
    lines.retain(|line| !line.starts_with("polls for") && !line.starts_with("reductions on"));
    lines
}

/// The calls whose number the program decides, with their bytes.
fn calls(report: &Report, rank: u64) -> Vec<(&str, u64, u64)> {
    let polls = ["Test", "Iprobe", "Improbe", "Parrived", "Request_get_status", "Win_test", "Waitsome"];
    // Open MPI's C++ library calls the first as it loads. callbacks.c calls the second on whichever rank reduces.
    let uneven = ["MPI_Initialized", "MPI_Type_size"];
    let is_steady = |function: &str| {
        !polls.iter().any(|poll| function[4..].starts_with(poll)) && !uneven.contains(&function)
    };
    // A partitioned send is recorded at its start, and simulated when its last part is ready.
    let readying = ["MPI_Pready", "MPI_Pready_range", "MPI_Pready_list"];
    let bytes = |function| match function {
        "MPI_Start" => readying.iter().chain([&function]).map(|it| report.bytes(rank, it)).sum(),
        _ if readying.contains(&function) => 0,
        _ => report.bytes(rank, function),
    };
    let counts = report.counts(rank).into_iter().filter(|(function, _)| is_steady(function));
    counts.map(|(function, count)| (function, count, bytes(function))).collect()
}
