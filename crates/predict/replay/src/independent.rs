//! Scripts from SimGrid's time-independent traces.

use std::cell::Cell;
use std::io;
use std::path::{Path, PathBuf};

use rankscope_engine::{Machine, Picos};
use rankscope_format::{
    Bytes, CommId, EventKind, MadeBy, Op, RequestId, RunWriter, SendMode, SiteId, WorldRank,
};
use rankscope_simgrid_trace::{
    ActionReader, PendingRequests, RequestKey, SimgridTrace, TraceAction, TraceCollective,
};

use crate::Error;
use crate::script::{CallRole, OpFate, RankScript, ScriptCall, ScriptProgress, ScriptStep};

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
    unread: Cell<Option<SimgridTrace>>,
}

impl IndependentTrace {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let trace = SimgridTrace::open(path)?;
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

    pub(crate) fn scripts(&self, machine: &Machine) -> Result<Vec<Box<dyn RankScript>>, Error> {
        let trace = self.unread.take().map_or_else(|| SimgridTrace::open(&self.path), Ok)?;
        let speed = machine.fastest_speed();
        let script = |cursor| -> Box<dyn RankScript> {
            Box::new(TraceScript {
                cursor,
                speed,
                call: ScriptCall::default(),
                pending: PendingRequests::default(),
                requests: 0,
                is_in_call: false,
                flops_after: 0.0,
                stage: TraceStage::Unbegun,
            })
        };
        Ok(trace.into_cursors().into_iter().map(script).collect())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum TraceStage {
    Unbegun,
    Reading,
    /// The actions have run out, and what was pending has been waited for.
    Drained,
    Finalized,
}

struct TraceScript {
    cursor: ActionReader,
    /// Of the fastest host. The player slows the ranks on the others down.
    speed: f64,
    call: ScriptCall,
    /// The op that ends each request.
    pending: PendingRequests<Op>,
    requests: u32,
    is_in_call: bool,
    /// What a reduction computes after its call.
    flops_after: f64,
    stage: TraceStage,
}

impl TraceScript {
    fn compute(&self, flops: f64) -> ScriptStep {
        ScriptStep::Compute(Picos::from_seconds(flops / self.speed), None)
    }

    fn enter(&mut self, function: &str, role: CallRole) -> ScriptStep {
        let site = FUNCTIONS.iter().position(|&each| each == function).expect("every action has a site");
        (self.call.event.site, self.call.role, self.is_in_call) = (SiteId(site as u32), role, true);
        ScriptStep::Enter(0)
    }

    /// Numbers a request, and keeps the op that will end it.
    fn begin(&mut self, key: RequestKey, end: impl FnOnce(RequestId) -> Op) -> RequestId {
        self.requests = self.requests.wrapping_add(1);
        self.pending.add(key, end(RequestId(self.requests)));
        RequestId(self.requests)
    }

    fn send(&mut self, target: u32, tag: i32, bytes: u64, mode: SendMode, key: Option<RequestKey>) {
        let request = key.map(|key| self.begin(key, |request| Op::Completed { request }));
        let (comm, peer, bytes) = (WORLD, WorldRank(target), Bytes(bytes));
        self.call.event.ops.push(Op::Send { comm, peer, tag, bytes, mode, request });
    }

    /// The player fills the envelope in.
    fn receive(&mut self, source: Option<u32>, wanted_tag: Option<i32>, key: Option<RequestKey>) {
        let (comm, source) = (WORLD, source.map(WorldRank));
        let (peer, tag, bytes) = (source.unwrap_or_default(), wanted_tag.unwrap_or(0), Bytes::ZERO);
        let op = match key.map(|key| self.begin(key, |request| Op::Received { request, peer, tag, bytes })) {
            Some(request) => {
                Op::PostRecv { comm, peer: source, tag: wanted_tag, partitioned: false, request }
            }
            None => Op::Recv { comm, peer, tag, bytes, request: None },
        };
        if source.is_none() || wanted_tag.is_none() {
            self.call.fates.resize(self.call.event.ops.len(), OpFate::AsWritten);
            self.call.fates.push(OpFate::Accepts(source, wanted_tag));
        }
        self.call.event.ops.push(op);
    }

    fn collective(&mut self, part: &TraceCollective) {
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

    fn take(&mut self, key: RequestKey) -> Result<Op, Error> {
        let RequestKey { source, target, tag } = key;
        let cause = || format!("no isend or irecv from {source} to {target} with tag {tag} is pending");
        self.pending.take(key).ok_or_else(|| self.cursor.error(cause()).into())
    }

    fn act(&mut self, action: &TraceAction) -> Result<ScriptStep, Error> {
        match *action {
            TraceAction::Init | TraceAction::Finalize => return Ok(self.compute(0.0)),
            TraceAction::Compute { flops } => return Ok(self.compute(flops)),
            TraceAction::Sleep { seconds } => return Ok(ScriptStep::Sleep(Picos::from_seconds(seconds))),
            TraceAction::Send { target: Some(target), tag, bytes, mode, request } => {
                self.send(target, tag, bytes, mode, request);
            }
            TraceAction::Send { request, .. } => {
                request.map(|key| self.begin(key, |request| Op::Completed { request }));
            }
            TraceAction::Recv { source, tag, request } => self.receive(source, tag, request),
            TraceAction::SendRecv { target, bytes, source } => {
                self.send(target, 0, bytes, SendMode::Standard, None);
                self.receive(source, Some(0), None);
            }
            TraceAction::Wait(key) | TraceAction::Test(key) => {
                let end = self.take(key)?;
                self.call.event.ops.push(end);
                if matches!(action, TraceAction::Test(_)) {
                    self.pending.add(key, end);
                    self.enter("MPI_Test", CallRole::Other);
                    self.is_in_call = false;
                    return Ok(ScriptStep::Test(0));
                }
            }
            TraceAction::WaitAll => self.call.event.ops.extend(self.pending.drain()),
            TraceAction::Collective(ref part) => self.collective(part),
        }
        Ok(self.enter(action.function().expect("the other actions have returned"), CallRole::Other))
    }
}

impl RankScript for TraceScript {
    fn next(&mut self) -> Result<ScriptStep, Error> {
        if std::mem::take(&mut self.is_in_call) {
            return Ok(ScriptStep::Exit(0));
        }
        if self.flops_after > 0.0 {
            let flops = std::mem::take(&mut self.flops_after);
            return Ok(self.compute(flops));
        }
        self.call.event.kind = EventKind::Call;
        self.call.event.ops.clear();
        self.call.fates.clear();
        if self.stage == TraceStage::Reading {
            if let Some(action) = self.cursor.next_action()? {
                return self.act(&action);
            }
            self.stage = TraceStage::Drained;
            self.call.event.ops.extend(self.pending.drain());
            if !self.call.event.ops.is_empty() {
                return Ok(self.enter("MPI_Waitall", CallRole::Other));
            }
        }
        let step;
        (self.stage, step) = match self.stage {
            TraceStage::Unbegun => (TraceStage::Reading, self.enter("MPI_Init", CallRole::Init)),
            TraceStage::Drained => (TraceStage::Finalized, self.enter("MPI_Finalize", CallRole::Finalize)),
            stage => (stage, ScriptStep::End),
        };
        Ok(step)
    }

    fn call(&mut self, _thread: usize) -> &mut ScriptCall {
        &mut self.call
    }

    fn progress(&self) -> ScriptProgress {
        let (file, line) = self.cursor.place();
        ScriptProgress { place: Some(format!("{}:{line}", file.display())), ..ScriptProgress::default() }
    }

    fn done(&self) -> Option<f64> {
        None
    }
}
