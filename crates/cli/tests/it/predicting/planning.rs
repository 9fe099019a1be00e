//! Placement, tolerance, scaling, and what-ifs without a machine.

use std::fmt::Write;
use std::fs;

use rankscope_testkit::{Build, Job, Mpi, Output, Report, output, rankscope};
use serde_json::{Value, json};
use tempfile::TempDir;

/// A message takes 1 ms, and 1 ms more for each MB.
const MACHINE: &str = "--latency 1ms --bandwidth 1GBps";

struct PlanningFolder(TempDir);

impl PlanningFolder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn run(&self, arguments: &str) -> Output {
        output(rankscope().current_dir(self.0.path()).args(arguments.split(' ')))
    }

    #[track_caller]
    fn json(&self, arguments: &str) -> Report {
        Report::parse(&self.run(&format!("{arguments} --json")).expect_success().stdout)
    }

    /// Makes a run of a time-independent trace, on `MACHINE`.
    fn replay(&self, name: &str, actions: &str) {
        self.replay_on(MACHINE, name, actions);
    }

    fn replay_on(&self, machine: &str, name: &str, actions: &str) {
        fs::write(self.0.path().join("trace"), actions.replace("; ", "\n") + "\n").unwrap();
        self.json(&format!("replay trace {machine} -o {name}"));
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }
}

#[track_caller]
fn assert_near(value: &Value, expected: f64, share: f64) {
    assert!((value.as_f64().unwrap() / expected - 1.0).abs() <= share, "{value} for {expected}");
}

#[test]
fn ranks_that_talk_are_put_on_one_host() {
    let folder = PlanningFolder::new();
    folder.replay("far", "0 send 2 0 1000000; 2 recv 0 0 1000000; 1 send 3 0 1000000; 3 recv 1 0 1000000");
    let place = format!("place far {MACHINE} --ranks-per-host 2 --hosts a,b -o hosts");
    let placed = folder.json(&place);
    assert_eq!([&placed["improved"], &placed["bytes_between_hosts"]], [&json!(true), &json!([2_000_000, 0])]);
    assert_near(&placed["duration_s"][0], 0.003, 0.01);
    assert!(["a\nb\na\nb\n", "b\na\nb\na\n"].contains(&folder.read("hosts").as_str()));

    assert_eq!(folder.run(&place).status.code(), Some(2));
    let summary = folder.run(&format!("{place} --force")).expect_success().stdout;
    assert!(
        summary.contains("which saves") && summary.contains("--hostfile hosts --map-by seq"),
        "{summary}"
    );
    let refused = folder.run(&format!("place far {MACHINE} --hosts a -o few"));
    assert!(refused.stderr.contains("--hosts names 1 host, and the ranks take 4 hosts"), "{refused}");
}

#[test]
fn a_good_placement_is_kept() {
    let folder = PlanningFolder::new();
    folder.replay("near", "0 send 1 0 1000; 1 recv 0 0 1000; 2 send 3 0 1000; 3 recv 2 0 1000");
    let placed = folder.run(&format!("place near {MACHINE} --ranks-per-host 2 --hosts a,b -o hosts"));
    assert!(placed.expect_success().stdout.contains("There is no saving"));
    assert_eq!(folder.read("hosts"), "a\na\nb\nb\n");
}

/// 98 ms of computing, and then a message of 2 ms.
const ONE_MESSAGE: &str = "0 compute 98e6; 0 send 1 0 1000000; 1 recv 0 0 1000000";

#[test]
fn the_tolerance_is_what_can_be_worked_out_by_hand() {
    let folder = PlanningFolder::new();
    folder.replay("run", ONE_MESSAGE);
    let tolerance = &folder.json(&format!("replay run {MACHINE}"))["tolerance"];
    for (index, milliseconds) in [1.0, 5.0, 10.0].into_iter().enumerate() {
        let limit = &tolerance["limits"][index];
        assert_near(&limit["added_latency_s"], milliseconds / 1e3, 0.03);
        assert_near(&limit["bandwidth_share"], 1.0 / (1.0 + milliseconds), 0.03);
    }
    assert!(tolerance["latency_sites"].to_string().contains("MPI_Recv"), "{tolerance}");

    folder.replay("silent", "0 compute 1e6; 1 compute 1e6");
    let limit = &folder.json(&format!("replay silent {MACHINE}"))["tolerance"]["limits"][0];
    assert_eq!([&limit["added_latency_s"], &limit["bandwidth_share"]], [&Value::Null; 2]);
}

#[test]
fn a_run_tells_its_own_network() {
    let folder = PlanningFolder::new();
    folder.replay("run", &format!("{ONE_MESSAGE}; 1 compute 1e6; 1 send 0 0 8; 0 recv 1 0 8"));
    let halved = folder.json("replay run --compute-scale 0.5");
    assert_near(&halved["own_network"]["latency_s"], 1e-3, 0.02);
    assert_near(&halved["own_network"]["bandwidth"], 1e9, 0.02);
    assert_near(&halved["duration_s"], 0.0495 + 0.003, 0.01);
}

#[test]
fn a_faster_function_saves_its_share() {
    let program = Build::new(Mpi::OpenMpi4, ["planted_causes.c"]).executable();
    let run = Job::of(Mpi::OpenMpi4, 2, &program).args(["stall"]).alone().record();
    let replay = |options: &[&str]| output(run.command("replay").arg("--json").args(options));
    let seconds = |options| Report::parse(&replay(options).expect_success().stdout)["duration_s"].as_f64();
    let saving = seconds(&[]).unwrap() - seconds(&["--speed-up", "radiate"]).unwrap();
    assert!((0.15..0.3).contains(&saving), "{saving} s saved of 0.4");
    let refused = replay(&["--speed-up", "absent"]);
    assert!(refused.stderr.contains("\"absent\"; the most are in"), "{refused}");
}

/// A second of work is shared out, and rank 0 then greets each other rank in turn, for 2 ms.
fn farm(ranks: u32, seconds: f64) -> String {
    let mut actions = String::new();
    for rank in 0..ranks {
        write!(actions, "{rank} compute {}; ", seconds * 1e9 / f64::from(ranks)).unwrap();
    }
    for rank in 1..ranks {
        write!(actions, "0 send {rank} 0 0; {rank} recv 0 0 0; {rank} send 0 0 0; 0 recv {rank} 0 0; ")
            .unwrap();
    }
    actions
}

#[test]
fn small_runs_predict_a_large_one_or_say_why_not() {
    let folder = PlanningFolder::new();
    [4, 8, 16, 32, 64].iter().for_each(|&ranks| folder.replay(&format!("r{ranks}"), &farm(ranks, 1.0)));
    let fit = &folder.json("diff r4 r8 r16 r32 r64 --predict 512")["scaling"];
    assert_near(&fit["duration_s"], 1.0 / 512.0 + 511.0 * 0.002, 0.05);
    assert_eq!(
        [&fit["kind"], &fit["sites"][0]["function"], &fit["sites"][0]["grows_as"]],
        ["strong", "MPI_Recv", "p"]
    );

    folder.replay("odd", &farm(16, 9.0));
    for (runs, why) in [("r4 r8 odd r32 r64", "misses a run"), ("r4 r8", "three sizes")] {
        let compared = folder.json(&format!("diff {runs} --predict 512"));
        assert!(
            compared["scaling"].is_null() && compared["scaling_declined"].to_string().contains(why),
            "{runs}"
        );
    }
}

#[test]
fn a_collective_may_change_its_algorithm_at_the_largest_run_but_the_work_may_not() {
    let folder = PlanningFolder::new();
    let sum = |ranks: u32, flops: &str| -> String {
        (0..ranks).map(|rank| format!("{rank} compute {flops}; {rank} allreduce 8 0; ")).collect()
    };
    let machine = format!("{MACHINE} --cfg smpi/coll-selector:ompi");
    for ranks in [8, 16, 32, 64, 128, 1024] {
        folder.replay_on(&machine, &format!("r{ranks}"), &sum(ranks, "1e6"));
    }
    let fit = &folder.json("diff r8 r16 r32 r64 r128 --predict 1024")["scaling"];
    assert_eq!(fit["sites"][0]["grows_as"], "log p after a jump");
    let truth = folder.json("report r1024")["duration_s"].as_f64();
    assert!(
        fit["duration_range_s"][0].as_f64() < truth && truth < fit["duration_range_s"][1].as_f64(),
        "{fit}"
    );

    folder.replay("heavy", &sum(128, "1e8"));
    assert!(folder.json("diff r8 r16 r32 r64 heavy --predict 1024")["scaling"].is_null());
}
