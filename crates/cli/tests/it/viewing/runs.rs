//! Runs that are written rather than recorded.

use std::io;

use rankscope_format::{
    Bytes, Event, EventKind, Frame, Label, Location, MadeBy, Module, Nanos, Op, RunWriter, SendMode, SiteId,
    WorldRank,
};
use tempfile::TempDir;

const MARKUP: &str = "</script><img src=x onerror=alert(1)>";

fn written(ranks: u32, write: impl FnOnce(&mut RunWriter) -> io::Result<()>) -> TempDir {
    let folder = TempDir::new().unwrap();
    let mut writer = RunWriter::create(folder.path(), MadeBy::Simulate, ranks).unwrap();
    write(&mut writer).and_then(|()| writer.finish()).unwrap();
    folder
}

/// Two ranks with nested regions, a message and a second thread. Every name is markup or a formula.
pub fn hostile() -> TempDir {
    let ms = |count: i64| Nanos(count * 1_000_000);
    written(2, |writer| {
        writer.describe(MARKUP, MARKUP);
        let frame =
            Frame { module: writer.module(Module { path: MARKUP.into(), build_id: vec![] }), address: 1 };
        let name = Some(MARKUP.to_owned());
        writer.symbol(frame, vec![Location { function: name.clone(), file: name, line: Some(1) }]);
        let [send, receive, test, query] = ["MPI_Send", "MPI_Recv", "MPI_Test", "MPI_Comm_rank"]
            .map(|function| writer.site(function, &[frame]));
        writer.label(Label { begin: 1, end: Some(2), name: MARKUP.into(), colour: Some(0xff_8000) });
        writer.label(Label { begin: 3, end: Some(4), name: "=1+1".into(), colour: None });
        writer.note(MARKUP)?;

        let (comm, tag, bytes, request) = (writer.world(), 7, Bytes(800), None);
        let sent = Op::Send { comm, peer: WorldRank(1), tag, bytes, mode: SendMode::Standard, request };
        let received = Op::Recv { comm, peer: WorldRank(0), tag, bytes, request };
        let polls =
            Event::call(test, ms(80), ms(90), vec![Op::Polls { site: test, count: 500, time: ms(2) }]);
        let calls = [
            vec![Event::call(send, ms(50), ms(51), vec![sent])],
            vec![
                Event::call(receive, ms(40), ms(70), vec![received]),
                Event { kind: EventKind::Polls, thread: 1, ..polls },
            ],
        ];
        for (rank, calls) in (0..).map(WorldRank).zip(calls) {
            writer.place(rank, MARKUP, 0);
            let marks = [(0, 1), (10, 3), (30, 4)].map(|(at, number)| Event::mark(ms(at), number));
            let last = [Event::call(query, ms(99), ms(100), vec![]), Event::mark(ms(100), 2)];
            marks.into_iter().chain(calls).chain(last).try_for_each(|event| writer.push(rank, &event))?;
        }
        Ok(())
    })
}

/// Rank R makes a call every 10 µs, of which call I lasts 1 + (I + R) % 5 µs.
pub fn wide(ranks: u32, calls: i64) -> TempDir {
    written(ranks, |writer| {
        let site = writer.site("MPI_Comm_rank", &[]);
        for (rank, call) in (0..ranks).flat_map(|rank| (0..calls).map(move |call| (rank, call))) {
            let (enter, length) = (call * 10_000, 1000 * (1 + (call + i64::from(rank)) % 5));
            writer.push(WorldRank(rank), &Event::call(site, Nanos(enter), Nanos(enter + length), vec![]))?;
        }
        Ok(())
    })
}

fn microseconds(count: i64) -> Nanos {
    Nanos(count * 1000)
}

/// Rank 1 receives on `thread` from `posted` on, and rank 0 sends at `sent`. Both are in microseconds.
fn message(
    writer: &mut RunWriter,
    sites: [SiteId; 2],
    thread: u32,
    posted: i64,
    sent: i64,
) -> io::Result<()> {
    let (comm, tag, bytes, request) = (writer.world(), 0, Bytes(4096), None);
    let send = Op::Send { comm, peer: WorldRank(1), tag, bytes, mode: SendMode::Standard, request };
    let receive = Op::Recv { comm, peer: WorldRank(0), tag, bytes, request };
    let [posted, sent, done] = [posted, sent, sent + 1].map(microseconds);
    writer.push(WorldRank(0), &Event::call(sites[0], sent, done, vec![send]))?;
    writer.push(WorldRank(1), &Event { thread, ..Event::call(sites[1], posted, done, vec![receive]) })
}

/// Rank 1 starts a thread every millisecond, 80 in all, which waits 100 µs for a message and ends. The 60th waits
/// 40 ms longer. Regions that are white and black take 10 ms each on rank 0, and the call sites have a long name.
pub fn short_threads() -> TempDir {
    written(2, |writer| {
        let frame =
            Frame { module: writer.module(Module { path: "app".into(), build_id: vec![] }), address: 1 };
        let function = Some("solver::multigrid::Hierarchy::exchange_the_halo_of_the_coarsest_level".into());
        writer.symbol(frame, vec![Location { function, file: Some("hierarchy.cpp".into()), line: Some(7) }]);
        let sites = ["MPI_Send", "MPI_Recv"].map(|function| writer.site(function, &[frame]));
        writer.label(Label { begin: 1, end: Some(2), name: "white".into(), colour: Some(0xff_ffff) });
        writer.label(Label { begin: 3, end: Some(4), name: "black".into(), colour: Some(0) });
        for thread in 1..=80 {
            let [start, end] =
                [thread > 60, thread >= 60].map(|is_late| 1000 * thread + 40_000 * i64::from(is_late));
            if let Some(index) = [10, 20, 30, 40].iter().position(|&at| at == thread) {
                writer.push(WorldRank(0), &Event::mark(microseconds(start), [1, 2, 3, 4][index]))?;
            }
            message(writer, sites, thread as u32, start, end + 100)?;
        }
        Ok(())
    })
}

/// Rank 1 hardly waits for 2,000 messages, and then waits 100 ms for each of five. The timelines stop before those.
pub fn late_trouble() -> TempDir {
    written(2, |writer| {
        writer.set_budget(2000);
        let sites = ["MPI_Send", "MPI_Recv"].map(|function| writer.site(function, &[]));
        (0..2000).try_for_each(|step| message(writer, sites, 0, 10 * step, 10 * step + 1))?;
        (1..=5).try_for_each(|step| message(writer, sites, 0, 101_000 * step, 101_000 * step + 100_000))
    })
}

/// Rank 1 is killed after a run that was all computation, and so efficient.
pub fn killed_while_efficient() -> TempDir {
    written(2, |writer| {
        let sites = ["MPI_Send", "MPI_Recv"].map(|function| writer.site(function, &[]));
        message(writer, sites, 0, 100_000, 100_000)?;
        writer.died(WorldRank(1), microseconds(100_001), Vec::new());
        Ok(())
    })
}

/// A ring of ranks that pass a message on in each step, which lasts 100 us. In step S, rank R sends after
/// 50 + (S + 7 R) % 40 us, and its message arrives 1 us later. Rank 0 sleeps through the middle step, for a second.
pub fn ring(ranks: u32, steps: i64) -> TempDir {
    written(ranks, |writer| {
        let (sites, comm) = (["MPI_Send", "MPI_Recv"].map(|name| writer.site(name, &[])), writer.world());
        for (step, rank) in (0..steps).flat_map(|step| (0..ranks).map(move |rank| (step, rank))) {
            let sent = |rank: u32| {
                let slept = step > steps / 2 || step == steps / 2 && rank == 0;
                microseconds(
                    100 * step + 50 + (step + 7 * i64::from(rank)) % 40 + 1_000_000 * i64::from(slept),
                )
            };
            let (next, previous) = (WorldRank((rank + 1) % ranks), WorldRank((rank + ranks - 1) % ranks));
            let (tag, bytes, request, posted) = (0, Bytes(8), None, sent(rank) + Nanos(500));
            let send = Op::Send { comm, peer: next, tag, bytes, mode: SendMode::Buffered, request };
            writer.push(WorldRank(rank), &Event::call(sites[0], sent(rank), posted, vec![send]))?;
            let (receive, done) =
                (Op::Recv { comm, peer: previous, tag, bytes, request }, sent(previous.0).max(posted));
            writer.push(
                WorldRank(rank),
                &Event::call(sites[1], posted, done + microseconds(1), vec![receive]),
            )?;
        }
        Ok(())
    })
}
