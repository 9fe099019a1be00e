//! Writes the run of an imagined halo exchange, for the benchmark.
//!
//! `large_run FOLDER RANKS CALLS` makes about CALLS calls in all. The ranks form a ring, with 32 to a host.
//! A band of them computes for longer in the middle of the run, and every tenth step ends in a reduction.

use std::error::Error;
use std::io;
use std::path::Path;

use rankscope_format::{
    Bytes, CollectiveKind, Event, Frame, Location, MadeBy, Module, Nanos, Op, RequestId, RunWriter, SendMode,
    SiteId, WorldRank,
};

const HALO: Bytes = Bytes(8192);
const LATENCY: i64 = 4000;
/// Five in each step, and the reduction.
const CALLS_A_STEP: f64 = 5.1;

struct Program {
    writer: RunWriter,
    /// `MPI_Irecv`, `MPI_Isend`, `MPI_Waitall` and `MPI_Allreduce`.
    sites: [SiteId; 4],
    /// How far each rank has got.
    clocks: Vec<i64>,
    random: fastrand::Rng,
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, folder, ranks, calls] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: large_run FOLDER RANKS CALLS".into());
    };
    let (ranks, calls): (u32, f64) = (ranks.parse()?, calls.parse()?);
    let mut writer = RunWriter::create(Path::new(folder), MadeBy::Simulate, ranks)?;
    writer.describe("./heat --grid 4096", "");
    (0..ranks).for_each(|rank| writer.place(WorldRank(rank), &format!("node{:03}", rank / 32), 0));
    let module = writer.module(Module { path: "heat".into(), build_id: Vec::new() });
    let sites = [("MPI_Irecv", 41), ("MPI_Isend", 44), ("MPI_Waitall", 47), ("MPI_Allreduce", 88)];
    let sites = sites.map(|(function, line)| {
        let frame = Frame { module, address: line.into() };
        let (caller, file) = (Some("step".into()), Some("heat.c".into()));
        writer.symbol(frame, vec![Location { function: caller, file, line: Some(line) }]);
        writer.site(function, &[frame])
    });

    let (clocks, random) = (vec![0; ranks as usize], fastrand::Rng::with_seed(1));
    let mut program = Program { writer, sites, clocks, random };
    let steps = (calls / f64::from(ranks) / CALLS_A_STEP).ceil() as u32;
    for step in 0..steps {
        program.compute(f64::from(step) / f64::from(steps));
        program.exchange(4 * step)?;
        if step % 10 == 9 {
            program.reduce()?;
        }
    }
    Ok(program.writer.finish()?)
}

impl Program {
    /// `done` is the share of the run that has passed.
    fn compute(&mut self, done: f64) {
        let ranks = self.clocks.len() as f64;
        for (rank, clock) in self.clocks.iter_mut().enumerate() {
            let (across, along) = ((rank as f64 / ranks - 0.2 - 0.4 * done) / 0.08, (done - 0.5) / 0.25);
            let load = 1.0 + 0.9 * (-across * across - along * along).exp() + 0.04 * self.random.f64();
            *clock += (200_000.0 * load) as i64;
        }
    }

    fn exchange(&mut self, first_request: u32) -> io::Result<()> {
        let (comm, ranks, mode) = (self.writer.world(), self.clocks.len(), SendMode::Standard);
        let neighbours = |rank| [rank + ranks - 1, rank + 1].map(|peer| WorldRank((peer % ranks) as u32));
        let request = |number: usize| RequestId(first_request + number as u32);
        for rank in 0..ranks {
            for (side, peer) in neighbours(rank).into_iter().enumerate() {
                let (peer, tag, request) = (Some(peer), Some(side as i32), request(side));
                self.call(rank, 0, 0, vec![Op::PostRecv { comm, peer, tag, partitioned: false, request }])?;
            }
            for (side, peer) in neighbours(rank).into_iter().enumerate() {
                let (tag, request) = (1 - side as i32, Some(request(2 + side)));
                self.call(rank, 1, 0, vec![Op::Send { comm, peer, tag, bytes: HALO, mode, request }])?;
            }
        }
        let sent = self.clocks.clone();
        for rank in 0..ranks {
            let received = neighbours(rank).into_iter().enumerate().map(|(side, peer)| Op::Received {
                request: request(side),
                peer,
                tag: side as i32,
                bytes: HALO,
            });
            let ops = received.chain([2, 3].map(|number| Op::Completed { request: request(number) }));
            let last = neighbours(rank).iter().fold(0, |last, peer| sent[peer.index()].max(last));
            self.call(rank, 2, last + LATENCY, ops.collect())?;
        }
        Ok(())
    }

    fn reduce(&mut self) -> io::Result<()> {
        let (comm, kind, size) = (self.writer.world(), CollectiveKind::Allreduce, Bytes(8));
        let reduction = Op::Collective { comm, kind, root: None, sent: size, received: size, request: None };
        let last = self.clocks.iter().copied().max().unwrap_or_default();
        (0..self.clocks.len()).try_for_each(|rank| self.call(rank, 3, last + 10 * LATENCY, vec![reduction]))
    }

    /// The call does not return before `until`.
    fn call(&mut self, rank: usize, site: usize, until: i64, ops: Vec<Op>) -> io::Result<()> {
        let enter = self.clocks[rank] + self.random.i64(50..200);
        self.clocks[rank] = enter.max(until) + self.random.i64(400..2000);
        let event = Event::call(self.sites[site], Nanos(enter), Nanos(self.clocks[rank]), ops);
        self.writer.push(WorldRank(rank as u32), &event)
    }
}
