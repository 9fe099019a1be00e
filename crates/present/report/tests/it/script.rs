//! Writes a run as a script of calls, with a clock for each rank in milliseconds.

use rankscope_analysis::Analysis;
use rankscope_format::{
    Awaited, AwaitedKind, Bytes, CollectiveKind, CommId, Communicator, Event, Frame, GroupId, Location,
    MadeBy, Module, Nanos, Op, OpenCall, Run, RunWriter, SendMode, SiteId, WorldRank,
};
use rankscope_report::json;
use rankscope_report::text::{self, SummaryLength, TerminalStyle};
use serde_json::Value;
use tempfile::TempDir;

pub const WORLD: CommId = CommId(0);

pub fn ms(milliseconds: i64) -> Nanos {
    Nanos(milliseconds * 1_000_000)
}

pub struct Script {
    pub writer: RunWriter,
    pub now: Vec<Nanos>,
    folder: TempDir,
}

impl Script {
    pub fn new(ranks: u32) -> Self {
        let folder = TempDir::new().unwrap();
        let mut writer = RunWriter::create(folder.path(), MadeBy::Run, ranks).unwrap();
        writer.describe("./solver input.dat", "Open MPI v4.1.4, package: Debian");
        Self { writer, now: vec![Nanos::ZERO; ranks as usize], folder }
    }

    pub fn totals_only(ranks: u32) -> Self {
        let mut script = Self::new(ranks);
        script.writer.set_budget(0);
        script
    }

    /// A site whose frames are these callers, each at a line of a file named after it.
    pub fn site(&mut self, function: &str, callers: &[(&str, u32)]) -> SiteId {
        let mut frame = |&(caller, line): &(&str, u32)| {
            let module =
                self.writer.module(Module { path: format!("/lib/{caller}.so"), build_id: Vec::new() });
            let frame = Frame { module, address: line.into() };
            let (function, file) = (Some(caller.into()), Some(format!("/src/{caller}.c")));
            self.writer.symbol(frame, vec![Location { function, file, line: Some(line) }]);
            frame
        };
        let frames: Vec<_> = callers.iter().map(&mut frame).collect();
        self.writer.site(function, &frames)
    }

    pub fn compute(&mut self, rank: u32, time: Nanos) {
        self.now[rank as usize] += time;
    }

    pub fn call(&mut self, rank: u32, site: SiteId, lasts: Nanos, ops: Vec<Op>) {
        let enter = self.now[rank as usize];
        self.writer.push(WorldRank(rank), &Event::call(site, enter, enter + lasts, ops)).unwrap();
        self.compute(rank, lasts);
    }

    /// An eager send, and a receive that ends a millisecond after both have begun.
    pub fn message(&mut self, (from, send): (u32, SiteId), (to, receive): (u32, SiteId), bytes: u64) {
        let (comm, bytes, request) = (WORLD, Bytes(bytes), None);
        let wait = (self.now[from as usize] - self.now[to as usize]).max(Nanos::ZERO);
        let mode = SendMode::Standard;
        self.call(
            from,
            send,
            ms(1),
            vec![Op::Send { comm, peer: WorldRank(to), tag: 0, bytes, mode, request }],
        );
        self.call(
            to,
            receive,
            wait + ms(1),
            vec![Op::Recv { comm, peer: WorldRank(from), tag: 0, bytes, request }],
        );
    }

    /// It ends a millisecond after the last rank has come.
    pub fn collective(&mut self, site: SiteId, kind: CollectiveKind, bytes: u64) {
        let end = *self.now.iter().max().unwrap() + ms(1);
        let (sent, received) = (Bytes(bytes), Bytes(bytes));
        for rank in 0..self.now.len() {
            let op = Op::Collective { comm: WORLD, kind, root: None, sent, received, request: None };
            self.call(rank as u32, site, end - self.now[rank], vec![op]);
        }
    }

    /// Leaves a rank in a call until it is killed, 10 s into the run.
    pub fn hang(&mut self, rank: u32, site: SiteId, awaited: Vec<Awaited>) {
        let enter = self.now[rank as usize];
        let call = OpenCall { thread: 0, site, enter, polling: false, awaited, unlisted: 0 };
        self.writer.died(WorldRank(rank), ms(10_000), vec![call]);
    }

    pub fn finish(self) -> Written {
        self.writer.finish().unwrap();
        let mut run = Run::open(self.folder.path()).unwrap();
        run.path = "run".into();
        Written { run, _folder: self.folder }
    }
}

pub fn awaited(kind: AwaitedKind, peer: Option<u32>, tag: Option<i32>) -> Awaited {
    let (comm_key, peers) = (Communicator::WORLD_KEY, GroupId(0));
    Awaited { kind, comm_key, peers, peer: peer.map(WorldRank), tag, collective: None, request: None }
}

pub struct Written {
    pub run: Run,
    _folder: TempDir,
}

impl Written {
    pub fn analysis(&self) -> Analysis<'_> {
        Analysis::of_timelines(&self.run, |_| {}).unwrap()
    }

    pub fn text(&self) -> String {
        text::summary(&self.analysis(), TerminalStyle::plain(100), SummaryLength::Screen)
    }

    pub fn json_text(&self) -> String {
        let mut out = Vec::new();
        json::report(&self.analysis(), false, &mut out).unwrap();
        String::from_utf8(out).unwrap()
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.json_text()).unwrap()
    }
}

/// A pipeline of halo messages and a reduction, ten times over, in which the last rank but one takes
/// `extra` longer. `first_line` moves all sites, as an edit would.
pub fn solver(mut script: Script, work: Nanos, extra: Nanos, first_line: u32) -> Written {
    let ranks = script.now.len() as u32;
    let send = script.site("MPI_Send", &[("halo", first_line)]);
    let receive = script.site("MPI_Recv", &[("halo", first_line + 2)]);
    let reduce = script.site("MPI_Allreduce", &[("norm", first_line + 30)]);
    for _ in 0..10 {
        for rank in (1..ranks).rev() {
            script.message((rank - 1, send), (rank, receive), 4096 << (2 * (rank % 3)));
        }
        (0..ranks).for_each(|rank| script.compute(rank, if rank + 2 == ranks { work + extra } else { work }));
        script.collective(reduce, CollectiveKind::Allreduce, 8);
    }
    script.finish()
}
