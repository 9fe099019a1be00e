//! Runs whose blocks hold nonsense under valid checksums. Every command reads them or refuses them.
//!
//! `RANKSCOPE_FUZZ` sets the number of rounds, and `RANKSCOPE_FUZZ_RUN` names another run to start from.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use rankscope_format::block::{self, BlockHead};
use rankscope_format::{
    Bytes, CollectiveKind, Event, MadeBy, Nanos, Op, RequestId, RmaKind, RmaSyncKind, Run, RunWriter,
    SendMode, WorldRank,
};
use rankscope_testkit::{output, rankscope};

const COMMANDS: [&str; 10] = [
    "report run --full",
    "report run --json",
    "report run --force --html out",
    "diff run run",
    "export run --force --to csv -o tables",
    "export run --force --to perfetto -o out",
    "export run --force --to otf2 -o archive",
    "export run --force --to simgrid-ti -o out",
    "replay run --force --latency 1us --bandwidth 1GBps -o replayed",
    "replay run --force --latency 1us --bandwidth 1GBps --balance -o replayed",
];

fn write_sample(path: &Path) {
    let mut writer = RunWriter::create(path, MadeBy::Simulate, 3).unwrap();
    let (comm, bytes, tag, mode) = (writer.world(), Bytes(800), 7, SendMode::Standard);
    for rank in 0..3 {
        let (next, previous, request) = (WorldRank((rank + 1) % 3), WorldRank((rank + 2) % 3), RequestId(0));
        let collective =
            |kind, root| Op::Collective { comm, kind, root, sent: bytes, received: bytes, request: None };
        let share = |peer, sent, received| Op::Share { peer, sent, received };
        let shares = [share(next, bytes, Bytes::ZERO), share(previous, Bytes::ZERO, bytes)];
        let put = Op::Rma {
            window: comm,
            kind: RmaKind::Put,
            target: next,
            written: bytes,
            read: Bytes::ZERO,
            request: None,
        };
        let calls = [
            ("MPI_Irecv", vec![Op::PostRecv { comm, peer: None, tag: None, partitioned: false, request }]),
            ("MPI_Send", vec![Op::Send { comm, peer: next, tag, bytes, mode, request: None }]),
            ("MPI_Wait", vec![Op::Received { request, peer: previous, tag, bytes }]),
            ("MPI_Bcast", vec![collective(CollectiveKind::Bcast, Some(WorldRank(1)))]),
            ("MPI_Alltoallv", [&[collective(CollectiveKind::Alltoallv, None)], &shares[..]].concat()),
            (
                "MPI_Win_lock",
                vec![Op::Sync { window: comm, kind: RmaSyncKind::LockShared, peer: Some(next) }],
            ),
            ("MPI_Put", vec![put]),
            ("MPI_Win_unlock", vec![Op::Sync { window: comm, kind: RmaSyncKind::Unlock, peer: Some(next) }]),
        ];
        for (at, (function, ops)) in (0..).step_by(1000).zip(calls) {
            let site = writer.site(function, &[]);
            writer.push(WorldRank(rank), &Event::call(site, Nanos(at), Nanos(at + 900), ops)).unwrap();
        }
    }
    writer.finish().unwrap();
}

fn blocks_of(run: &Path) -> Vec<(BlockHead, Vec<u8>)> {
    let (mut packed, mut blocks) = (Vec::new(), Vec::new());
    Run::open(run).unwrap().pack(&mut packed).unwrap();
    let mut rest = &packed[block::PREAMBLE_LEN..];
    while let Some(head) = BlockHead::parse(rest) {
        blocks.push((head, head.expand(&rest[block::HEAD_LEN..head.block_len()]).unwrap().into_owned()));
        rest = &rest[head.block_len()..];
    }
    blocks
}

#[test]
fn nonsense_in_intact_blocks_is_read_or_refused() {
    let folder = tempfile::tempdir().unwrap();
    let sample = folder.path().join("sample");
    write_sample(&sample);
    let intact = blocks_of(&env::var_os("RANKSCOPE_FUZZ_RUN").map_or(sample, Into::into));
    let mut state = 3_u64;
    let mut roll = |below: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % below
    };
    let rounds = env::var("RANKSCOPE_FUZZ").map_or(100, |rounds| rounds.parse().unwrap());
    let (mut faults, mut read) = (Vec::new(), 0);
    for round in 0..rounds {
        let mut blocks = intact.clone();
        for _ in 0..=roll(2) {
            let payload = &mut blocks[roll(intact.len())].1;
            let at = roll(payload.len());
            match roll(4) {
                0 => payload[at] ^= 1 << roll(8),
                // The longest numbers of 28 to 63 bits.
                1 => drop(payload.splice(at..=at, std::iter::repeat_n(0xff, 3 + roll(6)).chain([0x7f]))),
                _ => payload[at] = roll(8) as u8,
            }
        }
        let mut bytes = block::preamble().to_vec();
        for (head, payload) in &blocks {
            block::append(&mut bytes, head.kind.unwrap(), head.rank, head.sequence, payload);
        }
        fs::write(folder.path().join("run"), &bytes).unwrap();

        let (arguments, mut command) = (COMMANDS[round % COMMANDS.len()], Command::new("timeout"));
        command.args(["20", "prlimit", "--data=2000000000"]).arg(rankscope().get_program());
        let printed = output(command.args(arguments.split(' ')).current_dir(&folder));
        read += usize::from(printed.status.success());
        if !matches!(printed.status.code(), Some(0 | 2)) || printed.stderr.contains("Usage:") {
            let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("fuzzed-{round}"));
            fs::write(&kept, bytes).unwrap();
            faults.push(format!("{arguments}, on {}: {} {}", kept.display(), printed.status, printed.stderr));
        }
    }
    assert!(faults.is_empty() && read > rounds / 4, "{read} were read; {faults:#?}");
}
