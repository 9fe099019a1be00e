//! Hosts that differ in speed, change it, or are turned off, in `replay` and in `simulate`.

use std::fs;
use std::path::Path;

use rankscope_testkit::{Build, Mpi, Output, Report, output, rankscope};
use tempfile::TempDir;

/// A folder with a trace `even`, in which two ranks compute 1e9 flops, and a platform `p.xml`.
fn folder(fast: &str, slow: &str, link: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    let platform = format!(
        "<platform version='4.1'><zone id='z' routing='Full'>
         <host id='fast' core='2' {fast}/><host id='slow' core='2' {slow}/><link id='l' bandwidth='1TBps' {link}/>
         <route src='fast' dst='slow'><link_ctn id='l'/></route></zone></platform>"
    );
    fs::write(folder.path().join("p.xml"), platform).unwrap();
    fs::write(folder.path().join("even"), "0 compute 1e9\n1 compute 1e9\n0 barrier\n1 barrier\n").unwrap();
    folder
}

fn replay(folder: &TempDir, arguments: &str) -> Output {
    output(rankscope().current_dir(folder.path()).args(["replay", "--json"]).args(arguments.split(' ')))
}

fn seconds(folder: &TempDir, arguments: &str) -> f64 {
    let printed = replay(folder, arguments).expect_success().stdout;
    (Report::parse(&printed)["duration_s"].as_f64().unwrap() * 1e3).round() / 1e3
}

#[track_caller]
fn assert_blames_the_slow_host(run: &Path) {
    let finding = &Report::of(run)["findings"][0];
    assert_eq!(finding["ranks"], serde_json::json!([1]), "{finding}");
    assert!(finding.to_string().contains("The host slow has 10"), "{finding}");
}

#[test]
fn a_replayed_run_computes_as_recorded_on_the_fastest_host_and_longer_on_the_others() {
    let folder = folder("speed='10Gf'", "speed='1Gf'", "");
    fs::write(folder.path().join("both-slow"), "slow:2\n").unwrap();
    assert_eq!(seconds(&folder, "even --latency 0 --bandwidth 1TBps -o run"), 1.0);
    for (arguments, expected) in [
        ("run --platform p.xml -o mixed", 10.0),
        ("run --platform p.xml --ranks-per-host 2", 1.0),
        ("run --platform p.xml --hostfile both-slow", 10.0),
        ("run --platform p.xml --balance", 10.0),
        ("run --platform p.xml --cfg smpi/host-speed:2Gf", 2.0),
        ("run --platform p.xml --cfg smpi/simulate-computation:no", 0.0),
        ("even --platform p.xml --balance --cfg smpi/host-speed:2Gf", 1.0),
        // A prediction's own hosts do not count twice.
        ("mixed --platform p.xml", 10.0),
        ("mixed --latency 0 --bandwidth 1TBps", 1.0),
    ] {
        assert_eq!(seconds(&folder, arguments), expected, "{arguments}");
    }
    assert_blames_the_slow_host(&folder.path().join("mixed"));
}

#[test]
fn a_speed_profile_stretches_and_stops_computation() {
    let folder = folder("speed='1Gf'", "speed='1Gf' speed_file='load'", "");
    for (profile, expected) in [("0.5 0.25", 2.5), ("0.5 0\n3 1", 3.5), ("0 0.5\n0.2 0\nLOOPAFTER 0.3", 4.7)]
    {
        fs::write(folder.path().join("load"), profile).unwrap();
        assert_eq!(seconds(&folder, "even --platform p.xml"), expected, "{profile}");
    }
    // A profile that repeats for ever does not hide a deadlock.
    fs::write(folder.path().join("stuck"), "1 compute 1e9\n0 recv 1 0 1\n1 recv 0 0 1\n").unwrap();
    assert!(replay(&folder, "stuck --platform p.xml").stderr.contains("deadlocks"));
}

#[test]
fn a_host_or_a_link_that_is_turned_off_ends_a_job_that_needs_it() {
    for (host, link, cause) in [
        ("state_file='off'", "", "\"slow\" is turned off at 0.5 s"),
        ("", "state_file='off'", "\"l\" is off"),
    ] {
        let folder = folder("speed='1Gf'", &format!("speed='1Gf' {host}"), link);
        fs::write(folder.path().join("off"), "0.5 0\n2 1\n").unwrap();
        let ended = replay(&folder, "even --platform p.xml");
        assert!(ended.status.code() == Some(2) && ended.stderr.contains(cause), "{ended}");
        assert_eq!(seconds(&folder, "even --platform p.xml --compute-scale 0.25"), 0.25);
        assert_eq!(seconds(&folder, "even --platform p.xml --ranks-per-host 2"), 1.0);
    }
}

/// Each rank spins for 50 ms of its processor's time.
#[test]
fn a_simulated_rank_computes_longer_on_a_slower_or_loaded_host() {
    let program = Build::new(Mpi::OpenMpi4, ["simulated_time.c"]).executable();
    for slow in ["speed='1Gf'", "speed='10Gf' speed_file='load'"] {
        let folder = folder("speed='10Gf'", slow, "");
        fs::write(folder.path().join("load"), "0 0.1\n").unwrap();
        let mut command = rankscope();
        command.current_dir(folder.path()).args("simulate -n 2 --platform p.xml -o run --".split(' '));
        output(command.arg(&program).arg("computes")).expect_success();
        let run = folder.path().join("run");
        let waited = Report::of(&run).seconds(0, "MPI_Barrier");
        assert!((0.4..0.7).contains(&waited), "{slow}: {waited}");
        if !slow.contains("load") {
            assert_blames_the_slow_host(&run);
        }
    }
}

/// SimGrid 3.32 aborts on this. Half the message goes in 1 s, and the rest at half that rate.
#[test]
fn a_trace_connected_to_a_link_slows_a_message_under_way() {
    let folder = folder("speed='1Gf'", "speed='1Gf'", "");
    let trace =
        "<trace id='t'>1 500GBps</trace><trace_connect kind='BANDWIDTH' trace='t' element='l'/></platform>";
    let platform = folder.path().join("p.xml");
    fs::write(&platform, fs::read_to_string(&platform).unwrap().replace("</platform>", trace)).unwrap();
    fs::write(folder.path().join("message"), "0 send 1 0 2e12\n1 recv 0 0 2e12\n").unwrap();
    assert_eq!(seconds(&folder, "message --platform p.xml --cfg network/model:raw"), 3.0);
}
