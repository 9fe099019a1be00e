//! Times the analysis of a generated run with more ranks than one machine can record.
//!
//! `cargo run --release -p rankscope-trace --example many_ranks -- RANKS CALLS ring|master`

use std::error::Error;
use std::time::Instant;

use rankscope_format::{
    Bytes, CollectiveKind, Event, MadeBy, Nanos, Op, Run, RunWriter, SendMode, WorldRank,
};

/// The length of one iteration, in nanoseconds.
const PERIOD: i64 = 1_000_000;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, ranks, calls, shape] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: many_ranks RANKS CALLS ring|master".into());
    };
    let (ranks, calls): (u32, u32) = (ranks.parse()?, calls.parse()?);
    let folder = tempfile::tempdir()?;
    let mut writer = RunWriter::create(folder.path(), MadeBy::Simulate, ranks)?;
    let (comm, tag, bytes, request) = (writer.world(), 0, Bytes(8), None);
    let send = |peer| Op::Send { comm, peer: WorldRank(peer), tag, bytes, mode: SendMode::Standard, request };
    let recv = |peer| Op::Recv { comm, peer: WorldRank(peer), tag, bytes, request };
    let kind = CollectiveKind::Allreduce;
    let allreduce = Op::Collective { comm, kind, root: None, sent: bytes, received: bytes, request };
    let [sending, receiving, reducing] =
        ["MPI_Send", "MPI_Recv", "MPI_Allreduce"].map(|name| writer.site(name, &[]));

    let calls_per_iteration = ranks * if shape == "ring" { 3 } else { 4 };
    for start in (0..i64::from(calls / calls_per_iteration)).map(|iteration| iteration * PERIOD) {
        let mut call = |rank, site, enter, exit, op| {
            writer.push(
                WorldRank(rank),
                &Event::call(site, Nanos(start + enter), Nanos(start + exit), vec![op]),
            )
        };
        // Another rank is the slowest each time.
        let work = |rank: u32| (i64::from(rank) * 7919 + start / 7) % 100_003;
        for rank in 0..ranks {
            if shape == "ring" {
                let left = (rank + ranks - 1) % ranks;
                let received = work(rank).max(work(left)) + 2;
                call(rank, sending, work(rank), work(rank) + 1, send((rank + 1) % ranks))?;
                call(rank, receiving, work(rank) + 1, received, recv(left))?;
                call(rank, reducing, received + work(rank), PERIOD / 2, allreduce)?;
            } else if rank > 0 {
                let turn = 4 * i64::from(rank);
                call(rank, sending, 0, 1, send(0))?;
                call(0, receiving, turn, turn + 1, recv(rank))?;
                call(0, sending, turn + 2, turn + 3, send(rank))?;
                call(rank, receiving, 1, turn + 3, recv(0))?;
            }
        }
    }
    writer.finish()?;

    let began = Instant::now();
    let trace = rankscope_wait_states::analyse(&Run::open(folder.path())?, |_| {})?;
    let rate = trace.coverage.events as f64 / 1e6 / began.elapsed().as_secs_f64();
    let (unmatched, unexplained) = (trace.matching.unmatched, trace.unexplained.seconds());
    println!("{rate:.1} million calls a second; {unmatched} unmatched; {unexplained} s unexplained");
    Ok(())
}
