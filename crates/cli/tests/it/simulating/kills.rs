//! Simulations that a signal ends, which must read as killed jobs do.

use std::os::unix::process::ExitStatusExt;

use rankscope_testkit::{Build, Mpi, Report, Signal, line_of, output, rankscope, wait_until};
use serde_json::json;

use super::{UNMEASURED, start};

/// The run's report, once its ranks have made these many barriers.
fn report_with(run: &std::path::Path, barriers: u64) -> Option<Report> {
    let printed = output(rankscope().arg("report").arg(run).arg("--json"));
    let report = printed.status.success().then(|| Report::parse(&printed.stdout))?;
    (report.count(0, "MPI_Barrier") == barriers).then_some(report)
}

#[test]
fn what_a_rank_did_before_its_last_computation_is_kept() {
    let program = Build::new(Mpi::OpenMpi4, ["endless.c"]).executable();
    for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
        let job = start(3, UNMEASURED, &program, "");
        job.wait_for_line("rank 0 is stuck");
        if signal == Signal::KILL {
            wait_until("a checkpoint has all barriers", || report_with(&job.path(), 20_000));
        }
        job.signal(signal);
        let run = job.finish();
        assert_eq!(run.output.status.signal(), Some(signal.as_raw()), "{}", run.output);
        let report = run.report();
        assert_eq!((&report["complete"], &report["damage"]), (&json!(false), &json!([])));
        assert!(report.rows("per_rank").iter().all(|rank| rank["state"] == "died"));
        assert_eq!((report.count(0, "MPI_Barrier"), report.count(0, "MPI_Send")), (20_000, 1));
        assert!(report.count(2, "MPI_Iprobe") > 0);
        let open: Vec<_> = report.rows("open_calls").iter().map(|it| [&it["rank"], &it["line"]]).collect();
        assert_eq!(open, [[1, line_of("endless.c", "waits")], [2, line_of("endless.c", "polls")]]);
        let stored = rankscope_format::Run::open(run.path()).unwrap();
        for rank in &stored.ranks {
            assert_eq!(stored.tally(rank, |_| true).unwrap(), rank.totals);
        }
    }
}

#[test]
fn a_simulation_that_is_killed_before_mpi_init_opens() {
    let job = start(3, UNMEASURED, "sh", "-c echo${IFS}started;exec${IFS}sleep${IFS}100");
    job.wait_for_line("started");
    job.signal(Signal::KILL);
    let report = job.finish().report();
    assert_eq!((report.rows("per_rank").len(), &report["complete"]), (3, &json!(false)));
    assert_eq!(report["damage"], json!([]));
}
