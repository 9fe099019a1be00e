//! What samples tell of the time outside MPI, on real jobs with default settings.

use std::thread::sleep;
use std::time::Duration;

use rankscope_testkit::{
    Build, FinishedJob, Job, Mpi, Report, Signal, line_of, programs, python, test_on, tools,
};
use serde_json::{Value, json};

use super::{planted, undisturbed, unwrapped};

const SOURCE: &str = "planted_causes.c";

test_on!([openmpi4, mpich4]: the_function_with_the_extra_work_is_named_and_not_the_largest, ranks_on_one_core);
test_on!([openmpi4]: sleep_and_file_access, threads_on_one_core, a_serial_section, without_perf_events, turned_off);
test_on!([openmpi4]: samples_survive_a_kill, a_stopped_rank_has_no_more_work, tail_calls_and_reloaded_libraries);
test_on!([openmpi4]: polls_that_sleep_are_waiting, a_target_without_progress, a_callback_of_finalize);

#[track_caller]
fn first(run: &FinishedJob, kind: &str) -> Value {
    let finding = run.report()["findings"][0].clone();
    assert_eq!(finding["kind"], kind, "{}", run.output);
    finding
}

#[track_caller]
fn assert_near(value: &Value, expected: f64) {
    assert!((value.as_f64().unwrap() / expected - 1.0).abs() < 0.3, "{value} for {expected}");
}

#[track_caller]
fn assert_culprit(finding: &Value, function: &str) {
    let culprit = &finding["culprit"];
    assert_eq!(
        [&culprit["function"], &culprit["line"]],
        [&json!(function), &json!(line_of(SOURCE, function))],
        "{finding}"
    );
}

fn total(report: &Report, function: &str) -> Value {
    report
        .rows("profile")
        .iter()
        .find(|row| row["function"] == function)
        .map_or(Value::Null, |row| row["total_s"].clone())
}

fn the_function_with_the_extra_work_is_named_and_not_the_largest(mpi: Mpi) {
    let run = undisturbed(&planted(mpi, "steady"));
    let (finding, report) = (first(&run, "imbalance"), run.report());
    assert_culprit(&finding, "radiate");
    assert!(finding["text"].as_str().unwrap().starts_with("Rank 1 spends "), "{finding}");
    assert_near(&total(&report, "advect"), 1.2);
    assert_near(&total(&report, "radiate"), 0.48);
    assert_near(&report["per_rank"][1]["running_s"], 1.08);
    assert_eq!(report["sampling"]["samples"], report["sampling"]["whole_stacks"]);
    assert!(
        unwrapped(&run.output.stderr).contains("With callees advect planted_causes.c:"),
        "{}",
        run.output
    );
}

fn sleep_and_file_access(mpi: Mpi) {
    for (case, kind, function, rank) in
        [("one_sleeps", "blocked", "nap", 1), ("all_write", "file_io", "checkpoint", 0)]
    {
        let run = undisturbed(&planted(mpi, case));
        assert_culprit(&first(&run, kind), function);
        assert_near(&run.report()["per_rank"][rank][format!("{kind}_s")], 0.6);
        assert!(
            run.report().rows("findings").iter().all(|finding| finding["kind"] != "imbalance"),
            "{}",
            run.output
        );
    }
}

fn ranks_on_one_core(mpi: Mpi) {
    let run = planted(mpi, "even").behind(["taskset", "-c", "0"]).record();
    let text = first(&run, "shared_core")["text"].to_string();
    let option = if mpi.is_open_mpi() { "mpirun --bind-to core" } else { "mpiexec -bind-to core" };
    assert!(text.contains("Ranks 0, 1 may only use core 0") && text.contains(option), "{text}");
    assert_near(&run.report()["per_rank"][0]["preempted_s"], 0.6);
    assert_eq!(run.report()["per_rank"][0]["cores"], json!([0]));
}

fn threads_on_one_core(mpi: Mpi) {
    let run = planted(mpi, "even_threads").ranks(1).behind(["taskset", "-c", "0"]).record();
    assert!(first(&run, "shared_core")["text"].to_string().contains("slot:PE=2"), "{}", run.output);
}

fn a_serial_section(mpi: Mpi) {
    for policy in ["active", "passive"] {
        let run = undisturbed(
            &planted(mpi, "serial_section")
                .ranks(1)
                .behind(["taskset", "-c", "0,1"])
                .env("OMP_WAIT_POLICY", policy),
        );
        let finding = first(&run, "idle_threads");
        assert_culprit(&finding, "radiate");
        assert_near(&finding["saving_s"], 0.4);
        assert!(
            (0.6..0.8).contains(&run.report()["efficiency"]["parallel"].as_f64().unwrap()),
            "{}",
            run.output
        );
    }
}

fn without_perf_events(mpi: Mpi) {
    let job = |case| planted(mpi, case).behind([Build::without_mpi(["without_perf.c"]).executable()]);
    for (job, kind) in [
        (job("all_sleep"), "blocked"),
        (job("all_write"), "file_io"),
        (job("even").behind(["taskset", "-c", "0"]), "shared_core"),
    ] {
        let run = job.record();
        assert!(
            run.report().rows("findings").iter().any(|finding| finding["kind"] == kind),
            "{}",
            run.output
        );
        assert!(
            unwrapped(&run.output.stderr).contains("no call stacks, as perf_event_open is forbidden"),
            "{}",
            run.output
        );
    }
}

fn turned_off(mpi: Mpi) {
    let report = Job::new(mpi, "ring").run_options(["--sample-rate", "0"]).record().report();
    assert_eq!(
        [&report["sampling"], &report["profile"], &report["per_rank"][0]["running_s"]],
        [&json!(null), &json!([]), &json!(null)]
    );
}

fn samples_survive_a_kill(mpi: Mpi) {
    let job = planted(mpi, "steady").start();
    job.wait_for_line("rank 1 pid ");
    sleep(Duration::from_millis(500));
    job.signal_rank(1, Signal::KILL);
    let report = job.finish().report();
    assert!(
        report["complete"] == false && total(&report, "radiate").as_f64() > Some(0.05),
        "{}",
        report["profile"]
    );
}

fn a_stopped_rank_has_no_more_work(mpi: Mpi) {
    let job = planted(mpi, "even").start();
    job.wait_for_line("rank 1 pid ");
    for (pause, signal) in [(200, Signal::STOP), (400, Signal::CONT)] {
        sleep(Duration::from_millis(pause));
        job.signal_rank(1, signal);
    }
    let run = job.finish();
    assert!(!unwrapped(&run.output.stderr).contains("Spread that work"), "{}", run.output);
}

fn polls_that_sleep_are_waiting(mpi: Mpi) {
    let run = undisturbed(&planted(mpi, "naps"));
    assert_culprit(&first(&run, "imbalance"), "radiate");
    let rank = &run.report()["per_rank"][1];
    assert_near(&rank["mpi_s"], 0.48);
    assert!(rank["blocked_s"].as_f64() < Some(0.1), "{rank}");
}

fn a_target_without_progress(mpi: Mpi) {
    let run = undisturbed(&planted(mpi, "counter"));
    assert_eq!(first(&run, "late_progress")["ranks"], json!([0]));
    assert!(!run.output.stderr.contains("less data"), "{}", run.output);
}

fn a_callback_of_finalize(mpi: Mpi) {
    let run = undisturbed(&planted(mpi, "final_callback"));
    assert_culprit(&first(&run, "imbalance"), "radiate");
    assert_near(&run.report()["duration_s"], 0.6);
}

fn tail_calls_and_reloaded_libraries(mpi: Mpi) {
    let build = |flags: &[&str]| Build::new(mpi, ["reloaded.c"]).flags(flags.iter().copied());
    let libraries = ["-DNAME=alpha", "-DNAME=gamma_"].map(|name| build(&[name]).library());
    let run = Job::of(mpi, 1, build(&["-O2", "-ldl"]).executable()).args(libraries).record();
    assert!(matches!(run.output.sorted_lines()[..], [first, second] if first == second), "{}", run.output);
    let report = run.report();
    let barriers: Vec<_> =
        report.rows("call_paths").iter().filter(|row| row["function"] == "MPI_Barrier").collect();
    assert_eq!(
        barriers.iter().map(|row| row["caller"].clone()).collect::<Value>(),
        json!(["alpha", "ends_in_a_jump", "gamma_"])
    );
    let lines = ["jump", "caller"].map(|site| json!(line_of("reloaded.c", site)));
    assert_eq!([barriers[1]["line"].clone(), barriers[1]["called_from"][0]["line"].clone()], lines);
}

#[test]
fn each_version_of_python_names_its_lines() {
    const SCRIPT: &str = "script_lines.py";
    let others = [9, 10, 12, 13, 14].map(|minor| tools().join(format!("python3.{minor}/bin/python3")));
    for interpreter in others.into_iter().chain([python()]) {
        let run =
            undisturbed(&Job::of(Mpi::OpenMpi4, 2, &interpreter).args([programs().join(SCRIPT)]).alone());
        let finding = first(&run, "imbalance");
        let culprit = json!({ "function": "räumen", "file": finding["culprit"]["file"], "line": line_of(SCRIPT, "culprit") });
        assert_eq!(finding["culprit"], culprit, "{interpreter:?}");
        assert!(
            finding["text"].to_string().contains(&format!("{SCRIPT}:{}", line_of(SCRIPT, "late"))),
            "{interpreter:?}: {finding}"
        );
    }
}
