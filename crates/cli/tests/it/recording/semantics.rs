//! The program behaves as it does without the recorder.

use rankscope_format::EventKind;
use rankscope_testkit::{Build, Job, Mpi, Report, output, test_on};

use super::recorded::Recorded;
use crate::shim::parity::assert_same_simulated;

test_on!(All: states_codes_and_errno, calls_from_callbacks_count, children_are_not_ranks);
test_on!([openmpi4, mpich4, mpich5]: exceptions_pass_through);
test_on!([openmpi4, mpich5]: spawned_children_join_their_parents);

fn states_codes_and_errno(mpi: Mpi) {
    let job = Job::new(mpi, "semantics");
    let recorded = Recorded::unchecked(job.record());
    assert_eq!(recorded.job.output.sorted_lines(), job.bare().sorted_lines());
    recorded.assert_whole();
    // The others differ among themselves in what they make of bad arguments.
    if matches!(mpi, Mpi::OpenMpi4 | Mpi::Mpich4) {
        assert_same_simulated(&job, &recorded);
    }

    let both =
        "Initialized=3 Finalized=3 Init Comm_rank Query_thread Comm_create_errhandler Comm_set_errhandler=4
                Ssend=8 Bcast=2 Wait=2 Finalize";
    recorded.assert_counts(0, &format!("{both} Send=50002 Error_class=12"));
    recorded.assert_counts(1, &format!("{both} Send=50000 Error_class=13 Recv=2"));
    recorded.assert_bytes(0, "Send=24");
    assert_eq!(recorded.report.traffic("p2p"), [(0, 1, 2, 24, 0)]);
    assert!(matches!(recorded.received(1)[..], [(0, 0, _), (0, 0, 8)]), "{:?}", recorded.received(1));
}

fn calls_from_callbacks_count(mpi: Mpi) {
    let recorded = Recorded::program(mpi, "callbacks");
    for rank in 0..2 {
        let prefix = format!("reductions on rank {rank}: ");
        let reductions =
            recorded.job.output.stdout.lines().find_map(|line| line.strip_prefix(&prefix)).unwrap();
        let nested = format!("Type_size={reductions} Error_class Comm_size Status_set_cancelled Get_version");
        recorded.assert_counts(
            rank,
            &format!(
                "Init Comm_rank Op_create Allreduce Comm_create_errhandler Comm_set_errhandler Comm_call_errhandler
                 Comm_create_keyval Comm_set_attr Comm_dup Grequest_start Grequest_complete Wait
                 Sendrecv_replace Finalize {nested}"
            ),
        );
        for (function, event) in
            recorded.events(rank).iter().filter(|(_, event)| event.kind == EventKind::Call)
        {
            let is_nested = nested.split([' ', '=']).any(|name| function[4..] == *name);
            assert_eq!(event.nested, is_nested, "{function}");
        }
    }
    assert_eq!(recorded.report.traffic("p2p"), [(0, 1, 1, 12, 0), (1, 0, 1, 12, 0)]);
}

fn exceptions_pass_through(mpi: Mpi) {
    let recorded = Recorded::program(mpi, "throwing_handler");
    assert_eq!(recorded.job.output.stdout, "caught 3\ncaught 3\n");
    recorded.assert_counts(0, "Init Comm_create_errhandler Comm_set_errhandler Send=3 Barrier=3 Finalize");
    assert!(recorded.events(0).iter().all(|(_, event)| !event.nested));
    assert_eq!(recorded.report.traffic("p2p"), []);
}

fn children_are_not_ranks(mpi: Mpi) {
    // The shell stays, as the rank's parent. Inside the launcher there is no summary, so any output is a warning.
    let job = Job::new(mpi, "children").behind(["sh", "-c", "/bin/true && \"$@\" && /bin/true", "sh"]);
    let recorded = Recorded::job(&job.clone().inside_launcher());
    assert_same_simulated(&job, &recorded);
    assert_eq!(recorded.job.output.stderr, "");
    for rank in 0..2 {
        recorded.assert_counts(rank, "Init Comm_rank Barrier=2 Finalize");
    }
}

fn spawned_children_join_their_parents(mpi: Mpi) {
    // Open MPI's shared memory does not reach another job.
    let job = Job::of(mpi, 2, Build::new(mpi, ["spawn.c"]).executable())
        .env("OMPI_MCA_btl", "self,tcp")
        .env("OMPI_MCA_btl_tcp_if_include", "lo");
    let recorded = Recorded::job(&job.alone());
    assert_eq!(recorded.job.output.stdout, "the child has its message\n");
    assert!(!recorded.job.output.stderr.contains("unrecorded"), "{}", recorded.job.output);
    output(recorded.job.command("pack").args(["-o", "packed"])).expect_success();
    for report in [&recorded.report, &Report::of(recorded.job.folder().join("packed"))] {
        assert_eq!(
            [&report["ranks"], &report["matched"], &report["unmatched"], &report["unmatched_others"]],
            [3, 2, 0, 0]
        );
        assert_eq!(report.traffic("p2p"), [(1, 2, 1, 4, 0), (2, 0, 1, 4, 0)]);
        let waits = report.rows("waits").iter();
        let mut waits = waits.filter(|wait| wait["rank"] == 0 && wait["function"] == "MPI_Recv");
        assert!(
            waits.any(|wait| wait["cause_rank"] == 2 && wait["cause"]["line"].is_number()),
            "{}",
            report["waits"]
        );
    }
}
