//! Real runs that are packed, damaged or too new.

use std::fs;
use std::path::PathBuf;

use rankscope_format::{self as format, WorldRank, block, layout};
use rankscope_testkit::{FinishedJob, Job, Mpi, Report, host_file, output, split_by_rank};

/// Enough laps for a timeline of several blocks.
const LONG: u64 = 100_000;

fn ring(laps: u64) -> (FinishedJob, PathBuf) {
    let run = Job::new(Mpi::OpenMpi4, "ring").args([laps.to_string()]).record();
    split_by_rank(&run.path());
    let file = run.path().join(layout::rank_file(WorldRank(1)));
    (run, file)
}

/// Rank 0 is reported in full, and the text report names what is wrong.
#[track_caller]
fn assert_rest_is_reported(run: &FinishedJob, laps: u64, named: &str) {
    let report = run.report();
    assert_eq!((&report["complete"], &report["ranks"]), (&false.into(), &2.into()));
    assert_eq!(report.count(0, "MPI_Sendrecv"), laps);
    assert!(report.count(1, "MPI_Sendrecv") <= laps);
    let text = output(&mut run.command("report")).expect_success();
    assert!(format!("{text}").contains(named), "'{named}' is not in {text}");
}

#[test]
fn a_missing_rank() {
    let (run, file) = ring(10);
    fs::remove_file(file).unwrap();
    assert_rest_is_reported(&run, 10, "rank 1");
}

#[test]
fn a_cut_or_a_flipped_bit_in_a_long_run() {
    let (run, file) = ring(LONG);
    let mut bytes = fs::read(&file).unwrap();
    let middle = bytes.len() / 2;

    fs::write(&file, &bytes[..middle]).unwrap();
    assert_rest_is_reported(&run, LONG, "rank-1.rsc");

    bytes[middle] ^= 0x10;
    fs::write(&file, &bytes).unwrap();
    assert_rest_is_reported(&run, LONG, "rank-1.rsc");
    assert_eq!(run.report().count(1, "MPI_Sendrecv"), LONG, "the totals come after the damage");
}

#[test]
fn damage_to_a_hosts_file_costs_one_block_of_one_rank() {
    let run = Job::new(Mpi::OpenMpi4, "ring").args([LONG.to_string()]).record();
    let mut bytes = fs::read(host_file(&run.path())).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 0x10;
    fs::write(host_file(&run.path()), bytes).unwrap();
    assert_rest_is_reported(&run, LONG, "host-");
    assert_eq!(run.report().count(1, "MPI_Sendrecv"), LONG);
    assert!(format::Run::open(run.path()).unwrap().ranks.iter().any(format::Rank::has_whole_timeline));
}

#[test]
fn a_cut_or_a_flipped_bit_at_any_byte() {
    let (run, file) = ring(10);
    let intact = fs::read(&file).unwrap();
    let rank_0 = |run: &format::Run| Vec::from_iter(run.ranks[0].totals.p2p.clone());
    let expected = rank_0(&format::Run::open(run.path()).unwrap());

    for at in 0..intact.len() {
        let mut flipped = intact.clone();
        flipped[at] ^= 1 << (at % 8);
        for (what, bytes) in [("cut", &intact[..at]), ("flipped bit", &flipped)] {
            fs::write(&file, bytes).unwrap();
            let damaged =
                format::Run::open(run.path()).unwrap_or_else(|error| panic!("{what} at {at}: {error}"));
            assert!(!damaged.is_complete(), "the {what} at byte {at} went unnoticed");
            assert_eq!(rank_0(&damaged), expected, "{what} at {at}");
            for rank in &damaged.ranks {
                damaged.tally(rank, |_| true).unwrap();
            }
        }
    }
}

#[test]
fn a_run_from_a_newer_version() {
    let (run, file) = ring(10);
    let mut bytes = fs::read(&file).unwrap();
    bytes[8..12].copy_from_slice(&(block::VERSION + 1).to_le_bytes());
    let checksum = crc32fast::hash(&bytes[..12]);
    bytes[12..16].copy_from_slice(&checksum.to_le_bytes());
    fs::write(&file, bytes).unwrap();

    let refusal = output(&mut run.command("report"));
    assert_eq!(refusal.status.code(), Some(2));
    assert!(refusal.stderr.contains("rank-1.rsc") && refusal.stderr.contains("newer"), "{refusal}");
}

#[test]
fn a_packed_run_reports_the_same_and_keeps_its_damage() {
    let (run, file) = ring(LONG);
    let pack = |name: &str| {
        output(run.command("pack").args(["-o", name])).expect_success();
        run.folder().join(name)
    };
    let (whole, whole_report) = (pack("whole"), run.report());
    fs::remove_file(file).unwrap();
    let (damaged, damaged_report) = (pack("damaged"), run.report());
    fs::remove_dir_all(run.path()).unwrap();

    assert_eq!(
        (whole_report["complete"].as_bool(), damaged_report["complete"].as_bool()),
        (Some(true), Some(false))
    );
    assert_eq!(Report::of(whole), whole_report);
    assert_eq!(Report::of(damaged), damaged_report);
}
