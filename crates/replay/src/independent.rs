//! Scripts from SimGrid's time-independent traces.

use std::cell::Cell;
use std::io;
use std::path::{Path, PathBuf};

use rankscope_engine::{Machine, Picos};
use rankscope_format::{
    Bytes, CommId, EventKind, MadeBy, Op, RequestId, RunWriter, SendMode, SiteId, WorldRank,
};
use rankscope_ti::{Action, Collective, Cursor, Key, Pending, Trace};

use crate::Error;
use crate::script::{Call, Fate, Role, Script, Standing, Step};

/// The sites of the replayed run, the commonest first.
const FUNCTIONS: [&str; 29] = [
    "MPI_Isend",
    "MPI_Irecv",
    "MPI_Wait",
    "MPI_Waitall",
    "MPI_Send",
    "MPI_Recv",
    "MPI_Sendrecv",
    "MPI_Test",
    "MPI_Allreduce",
    "MPI_Barrier",
    "MPI_Bcast",
    "MPI_Reduce",
    "MPI_Alltoall",
    "MPI_Alltoallv",
    "MPI_Allgather",
    "MPI_Allgatherv",
    "MPI_Gather",
    "MPI_Gatherv",
    "MPI_Scatter",
    "MPI_Scatterv",
    "MPI_Reduce_scatter",
    "MPI_Scan",
    "MPI_Exscan",
    "MPI_Ssend",
    "MPI_Issend",
    "MPI_Bsend",
    "MPI_Ibsend",
    "MPI_Init",
    "MPI_Finalize",
];

const WORLD: CommId = CommId(0);

pub struct IndependentTrace {
    path: PathBuf,
    ranks: u32,
    /// Spares the first replay opening it again.
    unread: Cell<Option<Trace>>,
}

impl IndependentTrace {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let trace = Trace::open(path)?;
        Ok(Self { path: path.into(), ranks: trace.ranks(), unread: Cell::new(Some(trace)) })
    }

    pub fn ranks(&self) -> u32 {
        self.ranks
    }

    pub(crate) fn writer(&self, folder: &Path) -> io::Result<RunWriter> {
        let mut writer = RunWriter::create(folder, MadeBy::Replay, self.ranks)?;
        writer.describe(&self.path.to_string_lossy(), "");
        for function in FUNCTIONS {
            writer.site(function, &[]);
        }
        Ok(writer)
    }

    pub(crate) fn scripts(&self, machine: &Machine) -> Result<Vec<Box<dyn Script>>, Error> {
        let trace = self.unread.take().map_or_else(|| Trace::open(&self.path), Ok)?;
        let speed = machine.fastest_speed();
        let script = |cursor| -> Box<dyn Script> {
            Box::new(Independent {
                cursor,
                speed,
                call: Call::default(),
                pending: Pending::default(),
                requests: 0,
                is_in_call: false,
                flops_after: 0.0,
                stage: Stage::Unbegun,
            })
        };
        Ok(trace.into_cursors().into_iter().map(script).collect())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Unbegun,
    Reading,
    /// The actions have run out, and what was pending has been waited for.
    Drained,
    Finalized,
}

struct Independent {
    cursor: Cursor,
    /// Of the fastest host. The player slows the ranks on the others down.
    speed: f64,
    call: Call,
    /// The op that ends each request.
    pending: Pending<Op>,
    requests: u32,
    is_in_call: bool,
    /// What a reduction computes after its call.
    flops_after: f64,
    stage: Stage,
}

impl Independent {
    fn compute(&self, flops: f64) -> Step {
        Step::Compute(Picos::from_seconds(flops / self.speed), None)
    }

    fn enter(&mut self, function: &str, role: Role) -> Step {
        let site = FUNCTIONS.iter().position(|&each| each == function).expect("every action has a site");
        (self.call.event.site, self.call.role, self.is_in_call) = (SiteId(site as u32), role, true);
        Step::Enter(0)
    }

    /// Numbers a request, and keeps the op that will end it.
    fn begin(&mut self, key: Key, end: impl FnOnce(RequestId) -> Op) -> RequestId {
        self.requests = self.requests.wrapping_add(1);
        self.pending.add(key, end(RequestId(self.requests)));
        RequestId(self.requests)
    }

    fn send(&mut self, target: u32, tag: i32, bytes: u64, mode: SendMode, key: Option<Key>) {
        let request = key.map(|key| self.begin(key, |request| Op::Completed { request }));
        let (comm, peer, bytes) = (WORLD, WorldRank(target), Bytes(bytes));
        self.call.event.ops.push(Op::Send { comm, peer, tag, bytes, mode, request });
    }

    /// The player fills the envelope in.
    fn receive(&mut self, source: Option<u32>, wanted_tag: Option<i32>, key: Option<Key>) {
        let (comm, source) = (WORLD, source.map(WorldRank));
        let (peer, tag, bytes) = (source.unwrap_or_default(), wanted_tag.unwrap_or(0), Bytes::ZERO);
        let op = match key.map(|key| self.begin(key, |request| Op::Received { request, peer, tag, bytes })) {
            Some(request) => {
                Op::PostRecv { comm, peer: source, tag: wanted_tag, partitioned: false, request }
            }
            None => Op::Recv { comm, peer, tag, bytes, request: None },
        };
        if source.is_none() || wanted_tag.is_none() {
            self.call.fates.resize(self.call.event.ops.len(), Fate::AsWritten);
            self.call.fates.push(Fate::Accepts(source, wanted_tag));
        }
        self.call.event.ops.push(op);
    }

    fn collective(&mut self, part: &Collective) {
        let (root, sent, received) = (part.root.map(WorldRank), Bytes(part.sent), Bytes(part.received));
        let ops = &mut self.call.event.ops;
        ops.push(Op::Collective { comm: WORLD, kind: part.kind, root, sent, received, request: None });
        for peer in 0..part.sent_to.len().max(part.received_from.len()) {
            let [sent, received] = [&part.sent_to, &part.received_from]
                .map(|sizes| Bytes(sizes.get(peer).copied().unwrap_or(0)));
            if sent > Bytes::ZERO || received > Bytes::ZERO {
                ops.push(Op::Share { peer: WorldRank(peer as u32), sent, received });
            }
        }
        self.flops_after = part.flops;
    }

    fn take(&mut self, key: Key) -> Result<Op, Error> {
        let Key { source, target, tag } = key;
        let cause = || format!("no isend or irecv from {source} to {target} with tag {tag} is pending");
        self.pending.take(key).ok_or_else(|| self.cursor.error(cause()).into())
    }

    fn act(&mut self, action: &Action) -> Result<Step, Error> {
        match *action {
            Action::Init | Action::Finalize => return Ok(self.compute(0.0)),
            Action::Compute { flops } => return Ok(self.compute(flops)),
            Action::Sleep { seconds } => return Ok(Step::Sleep(Picos::from_seconds(seconds))),
            Action::Send { target: Some(target), tag, bytes, mode, request } => {
                self.send(target, tag, bytes, mode, request);
            }
            Action::Send { request, .. } => {
                request.map(|key| self.begin(key, |request| Op::Completed { request }));
            }
            Action::Recv { source, tag, request } => self.receive(source, tag, request),
            Action::SendRecv { target, bytes, source } => {
                self.send(target, 0, bytes, SendMode::Standard, None);
                self.receive(source, Some(0), None);
            }
            Action::Wait(key) | Action::Test(key) => {
                let end = self.take(key)?;
                self.call.event.ops.push(end);
                if matches!(action, Action::Test(_)) {
                    self.pending.add(key, end);
                    self.enter("MPI_Test", Role::Other);
                    self.is_in_call = false;
                    return Ok(Step::Test(0));
                }
            }
            Action::WaitAll => self.call.event.ops.extend(self.pending.drain()),
            Action::Collective(ref part) => self.collective(part),
        }
        Ok(self.enter(action.function().expect("the other actions have returned"), Role::Other))
    }
}

impl Script for Independent {
    fn next(&mut self) -> Result<Step, Error> {
        if std::mem::take(&mut self.is_in_call) {
            return Ok(Step::Exit(0));
        }
        if self.flops_after > 0.0 {
            let flops = std::mem::take(&mut self.flops_after);
            return Ok(self.compute(flops));
        }
        self.call.event.kind = EventKind::Call;
        self.call.event.ops.clear();
        self.call.fates.clear();
        if self.stage == Stage::Reading {
            if let Some(action) = self.cursor.next_action()? {
                return self.act(&action);
            }
            self.stage = Stage::Drained;
            self.call.event.ops.extend(self.pending.drain());
            if !self.call.event.ops.is_empty() {
                return Ok(self.enter("MPI_Waitall", Role::Other));
            }
        }
        let step;
        (self.stage, step) = match self.stage {
            Stage::Unbegun => (Stage::Reading, self.enter("MPI_Init", Role::Init)),
            Stage::Drained => (Stage::Finalized, self.enter("MPI_Finalize", Role::Finalize)),
            stage => (stage, Step::End),
        };
        Ok(step)
    }

    fn call(&mut self, _thread: usize) -> &mut Call {
        &mut self.call
    }

    fn standing(&self) -> Standing {
        let (file, line) = self.cursor.place();
        Standing { place: Some(format!("{}:{line}", file.display())), ..Standing::default() }
    }

    fn done(&self) -> Option<f64> {
        None
    }
}
