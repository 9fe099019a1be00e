//! The ways in which programs come by their MPI.

use rankscope_testkit::{Build, Job, Mpi, programs, python, test_on};

test_on!(EachAbi: opened_late_and_privately, opened_by_its_path, under_a_tool, what_is_left_out_is_named);
test_on!([openmpi4, mpich5]: mpi4pys_wheel);

const RING: [&str; 2] = ["rank 0 of 2: sum 1", "rank 1 of 2: sum 1"];

fn opened_late_and_privately(mpi: Mpi) {
    let host = Build::without_mpi(["late_open.c"]).executable();
    let run = Job::of(mpi, 2, host).args([Build::new(mpi, ["ring.c"]).library()]).simulate();
    assert_eq!(run.output.sorted_lines(), RING);
    assert_eq!(run.report().traffic("p2p"), [(0, 1, 10, 320, 0), (1, 0, 10, 320, 0)]);
}

fn opened_by_its_path(mpi: Mpi) {
    let program = Build::without_mpi(["own_handle.c"]).executable();
    let run = Job::of(mpi, 2, program).args([mpi.library()]).simulate();
    assert_eq!(run.output.stdout, "failed: 0\nfailed: 0\n");
    assert_eq!(run.report().count(1, "MPI_Finalize"), 1);
}

fn under_a_tool(mpi: Mpi) {
    let tool = format!(
        "LD_PRELOAD={}:$LD_PRELOAD exec \"$@\"",
        Build::new(mpi, ["second_tool.c"]).library().display()
    );
    let run = Job::new(mpi, "ring").behind(["sh", "-c", &tool, "sh"]).simulate();
    assert_eq!(run.output.sorted_lines(), [RING, ["the second tool saw 20 exchanges"; 2]].concat());
}

fn what_is_left_out_is_named(mpi: Mpi) {
    let program = Build::new(mpi, ["left_out.c"]).executable();
    let output = Job::of(mpi, 1, program).start_simulation().finish().output;
    assert!(
        !output.status.success() && output.stderr.contains("MPI_Comm_spawn is not supported"),
        "{output}"
    );
}

fn mpi4pys_wheel(mpi: Mpi) {
    let job = Job::of(mpi, 2, python()).env("MPI4PY_LIBMPI", mpi.library());
    let run = job.args([programs().join("matched_probe.py")]).simulate();
    let size = run.output.stdout.lines().find_map(|line| line.strip_prefix("pickled bytes: ")).unwrap();
    let report = run.report();
    assert_eq!(report.traffic("p2p"), [(0, 1, 1, size.parse().unwrap(), 0)]);
    assert_eq!(report.traffic("collective"), [(0, 1, 1, 24, 0), (1, 0, 1, 24, 0)]);
    // The sender sleeps for 0.3 s.
    assert!((report.seconds(1, "MPI_Mprobe") - 0.3).abs() < 0.001, "{}", report["calls"]);
}

#[test]
fn a_script_or_program_that_changes_ld_preload_is_still_simulated() {
    let job = Job::of(Mpi::OpenMpi4, 2, Build::new(Mpi::OpenMpi4, ["own_preload.c"]).executable());
    let behind = |script| job.clone().behind(["sh", "-c", script, "sh"]);
    for (job, arguments, libm) in [
        (job.clone().behind(["env", "LD_PRELOAD=libm.so.6"]), 0, "kept"),
        (job.clone().args(["again"]), 2, "kept"),
        (behind(r#"unset LD_PRELOAD; "$@"; exit"#), 0, "absent"),
        (behind(r#"LD_PRELOAD= exec /lib64/ld-linux-x86-64.so.2 --inhibit-cache "$@" one"#), 1, "absent"),
    ] {
        let expected = [0, 1].map(|rank| format!("rank {rank}, {arguments} arguments, 3600 s, libm {libm}"));
        assert_eq!(job.simulate().output.sorted_lines(), expected);
    }
}

/// None of the libraries is there when the program runs, except the one that is no MPI.
#[test]
fn crays_libraries_are_replaced_for_every_compiler() {
    let named =
        |name: &str| Build::without_mpi(["late_open.c"]).flags([format!("-Wl,-soname,{name}")]).library();
    let compilers = ["intel", "nvidia", "aocc", "gnu_123", "cray"];
    let names =
        compilers.iter().flat_map(|it| [format!("libmpi_{it}.so.12"), format!("libmpifort_{it}.so.12")]);
    let (gpu_library, folder) = (named("libmpi_gtl_cuda.so.0"), tempfile::tempdir().unwrap());
    let gpu_path = folder.path().join("libmpi_gtl_cuda.so.0");
    std::fs::copy(&gpu_library, &gpu_path).unwrap();
    let libraries =
        names.map(|name| named(&name)).chain([gpu_library]).map(|path| path.display().to_string());
    let flags = ["-Wl,--no-as-needed".into()].into_iter().chain(libraries);
    let job = Job::of(Mpi::Mpich4, 2, Build::new(Mpi::Mpich4, ["ring.c"]).flags(flags).executable());

    let output = job.clone().start_simulation().finish().output;
    assert!(output.stderr.contains("libmpi_gtl_cuda.so.0: cannot open"), "{output}");
    assert_eq!(job.env("LD_LIBRARY_PATH", folder.path()).simulate().output.sorted_lines(), RING);
}

#[test]
fn deadlines_from_the_simulated_clocks_are_kept() {
    let run = Job::of(Mpi::OpenMpi4, 2, Build::new(Mpi::OpenMpi4, ["deadlines.c"]).executable()).simulate();
    assert_eq!(run.output.stdout, "3600 s\n3600 s\n");
}

#[test]
fn under_address_sanitizer() {
    let program = Build::new(Mpi::OpenMpi4, ["ring.c"]).flags(["-fsanitize=address"]).executable();
    assert_eq!(Job::of(Mpi::OpenMpi4, 2, program).simulate().output.sorted_lines(), RING);
}
