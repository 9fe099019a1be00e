//! Call sites: the caller, file and line, merged over ranks.

use std::fs;

use rankscope_testkit::{Build, Job, Mpi, Report, line_of, test_on};

use super::recorded::Recorded;

test_on!(EachAbi: optimised_cxx);

fn allreduces(report: &Report) -> Vec<&serde_json::Value> {
    let mut sites: Vec<_> =
        report.rows("sites").iter().filter(|site| site["function"] == "MPI_Allreduce").collect();
    sites.sort_by_key(|site| site["line"].as_u64());
    sites
}

fn optimised_cxx(mpi: Mpi) {
    let recorded = Recorded::program(mpi, "call_sites");
    let expected = [
        ("method", "solver::Grid<double>::sum", 10, 80),
        ("inlined", "solver::agree", 4, 16),
        ("main", "main", 2, 24),
    ];
    let sites = allreduces(&recorded.report);
    assert_eq!(sites.len(), expected.len(), "{sites:?}");
    for (site, (mark, caller, count, bytes)) in sites.into_iter().zip(expected) {
        assert!(site["caller"].as_str().unwrap().starts_with(caller), "{site}");
        assert!(site["file"].as_str().unwrap().ends_with("call_sites.cpp"), "{site}");
        assert_eq!(site["line"], line_of("call_sites.cpp", mark));
        assert_eq!((&site["count"], &site["bytes"]), (&count.into(), &bytes.into()), "{site}");
    }
}

#[test]
fn deeper_stacks_name_the_callers_caller() {
    let recorded = Recorded::job(&Job::new(Mpi::OpenMpi4, "call_sites").run_options(["--stack-depth", "2"]));
    let lines = |site: &rankscope_format::Site| -> Vec<_> {
        site.frames
            .iter()
            .map(|frame| recorded.run.symbols.get(frame).and_then(|places| places.first()?.line))
            .collect()
    };
    let expected = ["method", "caller of method"].map(|mark| Some(line_of("call_sites.cpp", mark) as u32));
    let found: Vec<_> = recorded.run.sites.iter().map(lines).collect();
    assert!(found.iter().any(|lines| *lines == expected), "{found:?}");
}

#[test]
fn without_debug_information_there_is_a_caller_and_no_line() {
    let program = Build::new(Mpi::OpenMpi4, ["ring.c"]).flags(["-g0"]).executable();
    let report = Job::of(Mpi::OpenMpi4, 2, program).record().report();
    let [site] = allreduces(&report)[..] else { panic!("{}", report["sites"]) };
    assert!(site["caller"] == "main" && site["file"].is_null() && site["line"].is_null(), "{site}");
}

#[test]
fn symbols_outlive_the_program() {
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("ring");
    fs::copy(Build::new(Mpi::OpenMpi4, ["ring.c"]).executable(), &copy).unwrap();
    let run = Job::of(Mpi::OpenMpi4, 2, &copy).record();
    fs::remove_file(copy).unwrap();
    let report = run.report();
    assert!(allreduces(&report)[0]["file"].as_str().is_some_and(|file| file.ends_with("ring.c")));
}
