//! `run --transport`: the library's own variables where it has them, and never a zero where it has not.

use rankscope_testkit::{Job, Mpi, Report, test_on};

use super::recorded::Recorded;

test_on!([openmpi4, openmpi5]: queue_lengths_are_sampled);
test_on!([openmpi4, openmpi5]: monitoring_counters_are_sampled_where_enabled);
test_on!([mpich4, mpich5, abi, intel]: missing_variables_are_unavailable);

fn job(mpi: Mpi) -> Job {
    Job::new(mpi, "early_messages").run_options(["--transport"])
}

/// The largest and the last value.
fn sampled(report: &Report, rank: u64, name: &str) -> Option<(u64, u64)> {
    let row = report.rows("variables").iter().find(|row| row["rank"] == rank && row["name"] == name)?;
    row["largest"].as_u64().zip(row["last"].as_u64())
}

fn queue_lengths_are_sampled(mpi: Mpi) {
    let Recorded { report, .. } = Recorded::job(&job(mpi));
    assert_eq!(sampled(&report, 0, "pml_ob1_unexpected_msgq_length"), Some((40, 0)));
    assert_eq!(sampled(&report, 1, "pml_monitoring_messages_count"), None);
    assert_eq!(sampled(&report, 1, "pml_ob1_posted_recvq_length"), Some((0, 0)));
    assert_eq!(report.count(0, "MPI_Recv"), 41);
}

fn monitoring_counters_are_sampled_where_enabled(mpi: Mpi) {
    let Recorded { report, .. } = Recorded::job(&job(mpi).env("OMPI_MCA_pml_monitoring_enable", "2"));
    assert_eq!(sampled(&report, 1, "osc_monitoring_messages_sent_count"), Some((0, 0)));
    // Open MPI 4 withdraws its point-to-point counters during `MPI_Init`.
    let offered = |value| (mpi != Mpi::named("openmpi4")).then_some((value, value));
    assert_eq!(sampled(&report, 1, "pml_monitoring_messages_count"), offered(41));
    assert_eq!(sampled(&report, 1, "pml_monitoring_messages_size"), offered(164));
}

fn missing_variables_are_unavailable(mpi: Mpi) {
    let Recorded { job, report, .. } = Recorded::unchecked(job(mpi).record());
    assert!(job.output.stderr.contains("unavailable"), "{}", job.output);
    assert!(report["complete"] == true && report.rows("variables").is_empty(), "{}", report["variables"]);
    let from_the_timeline = report.rows("queues").iter().find(|row| row["rank"] == 0).unwrap();
    assert!(from_the_timeline["most_unexpected"].as_u64() >= Some(40), "{from_the_timeline}");
}
