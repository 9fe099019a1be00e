//! How the program reaches MPI, and who else stands in between.

use rankscope_testkit::{Build, Job, Mpi, output, rankscope, test_on};

use super::recorded::Recorded;

test_on!(All: libmpi_opened_late_and_privately, calls_to_pmpi_stay_hidden, missing_functions_stay_missing);
test_on!(EachAbi: a_tool_under_ours, a_tool_in_front_of_ours, a_look_up_in_libmpis_own_handle);

const RING: &str = "Init Comm_rank Comm_size Sendrecv=10 Allreduce Finalize";
const SECOND_TOOL: &str = "the second tool saw 20 exchanges\n";

fn libmpi_opened_late_and_privately(mpi: Mpi) {
    let host = Build::without_mpi(["late_open.c"]).executable();
    let recorded = Recorded::job(&Job::of(mpi, 2, host).args([Build::new(mpi, ["ring.c"]).library()]));
    recorded.assert_counts(1, RING);
    assert_eq!(recorded.report.traffic("p2p"), [(0, 1, 10, 320, 0), (1, 0, 10, 320, 0)]);
}

fn a_look_up_in_libmpis_own_handle(mpi: Mpi) {
    let program = Build::without_mpi(["own_handle.c"]).executable();
    let recorded = Recorded::job(&Job::of(mpi, 2, program).args([mpi.library()]));
    assert_eq!(recorded.job.output.stdout, "failed: 0\nfailed: 0\n");
    recorded.assert_counts(1, "Init Finalize");
}

fn calls_to_pmpi_stay_hidden(mpi: Mpi) {
    let recorded = Recorded::program(mpi, "hidden_calls");
    recorded.assert_counts(0, "Init Comm_rank Wait Send Finalize");
    recorded.assert_counts(1, "Init Comm_rank Wait Recv Finalize");
    assert_eq!(recorded.report.traffic("p2p"), [(0, 1, 1, 24, 0)]);
}

fn a_tool_under_ours(mpi: Mpi) {
    let tool = Build::new(mpi, ["second_tool.c"]).library();
    let recorded = Recorded::job(&Job::new(mpi, "ring").env("LD_PRELOAD", tool));
    assert_eq!(recorded.job.output.stdout.matches(SECOND_TOOL).count(), 2, "{}", recorded.job.output);
    recorded.assert_counts(0, RING);
}

fn a_tool_in_front_of_ours(mpi: Mpi) {
    let script = "LD_PRELOAD=$0:$LD_PRELOAD exec \"$@\"";
    let job = Job::new(mpi, "ring")
        .behind([Build::new(mpi, ["second_tool.c"]).library()])
        .behind(["sh", "-c", script]);
    let recorded = Recorded::unchecked(job.record());
    assert_eq!(recorded.job.output.stdout.matches(SECOND_TOOL).count(), 2, "{}", recorded.job.output);
    // What it passes on to PMPI_ is hidden from us; the rest is not.
    assert_eq!((recorded.report.count(0, "MPI_Allreduce"), recorded.report.count(0, "MPI_Sendrecv")), (1, 0));
}

fn missing_functions_stay_missing(mpi: Mpi) {
    let job = Job::of(mpi, 1, Build::new(mpi, ["weak_probe.c"]).executable());
    let bare = job.bare().stdout;
    assert!(bare.contains("weak 0, dlsym 0") && bare.contains("MPI_Barrier: weak 1, dlsym 1"), "{bare}");
    assert_eq!(Recorded::job(&job).job.output.stdout, bare);
}

#[test]
fn an_unknown_mpi_runs_unrecorded() {
    let library = Build::without_mpi(["unknown_mpi.c"]).flags(["-DLIBRARY"]).library();
    let program = Build::without_mpi(["unknown_mpi.c"]).flags([library.display().to_string()]).executable();
    let folder = tempfile::tempdir().unwrap();
    let output = output(rankscope().args(["run", "--"]).arg(program).current_dir(&folder)).expect_success();
    assert_eq!(output.stdout, "send hello 5 1122334455 1 2 66778899aa\nreturned 17\n");
    assert_eq!(output.stderr.matches("unknown_mpi.so is not recognised").count(), 1, "{output}");
    assert!(
        output.stderr.contains("unrecorded") && output.stderr.contains("nothing was recorded"),
        "{output}"
    );
}

#[test]
fn openshmem_is_refused_by_name() {
    let library = Build::without_mpi(["openshmem.c"]).library();
    let job = Job::of(Mpi::OpenMpi4, 1, "sh")
        .args(["-c", "LD_PRELOAD=$LD_PRELOAD:$0 exec /bin/true"])
        .args([library]);
    let output = job.record().output;
    assert!(output.stderr.contains("OpenSHMEM, which is not supported"), "{output}");
}
