//! Turns a rank's actions into the MPI calls that they stand for. `replay` and a simulated rank's `smpi_replay_run`
//! both carry these out.

use rankscope_format::{Bytes, CommId, Op, RequestId, SendMode, WorldRank};

use crate::{ActionReader, Error, PendingRequests, RequestKey, TraceAction, TraceCollective};

const WORLD: CommId = CommId(0);

/// What a rank does next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TraceStep {
    Compute {
        flops: f64,
    },
    Sleep {
        seconds: f64,
    },
    /// A call that returns when its ops have ended, except those that begin a request.
    Call {
        function: &'static str,
        /// The source and the tag that the last op accepts, if it receives and one of them is a wildcard.
        wildcard: Option<(Option<WorldRank>, Option<i32>)>,
    },
    /// One `MPI_Test` of the request that the only op ends. Later steps may name that request again.
    Test,
}

pub struct TracePlayer {
    reader: ActionReader,
    /// The op that ends each request.
    pending: PendingRequests<Op>,
    requests: u32,
    /// What a reduction computes after its call.
    flops_after: f64,
    has_ended: bool,
}

impl TracePlayer {
    pub fn new(reader: ActionReader) -> Self {
        Self { reader, pending: PendingRequests::default(), requests: 0, flops_after: 0.0, has_ended: false }
    }

    pub fn reader(&self) -> &ActionReader {
        &self.reader
    }

    /// The next step between `MPI_Init` and `MPI_Finalize`, with its ops in `ops`. What a receive got is not known
    /// yet, so its op has no bytes. The last step waits for the requests that the trace has left pending.
    #[inline]
    pub fn next_step(&mut self, ops: &mut Vec<Op>) -> Result<Option<TraceStep>, Error> {
        ops.clear();
        if self.flops_after > 0.0 {
            return Ok(Some(TraceStep::Compute { flops: std::mem::take(&mut self.flops_after) }));
        }
        while !self.has_ended {
            let Some(action) = self.reader.next_action()? else { break };
            if let Some(step) = self.play(&action, ops)? {
                return Ok(Some(step));
            }
        }
        self.has_ended = true;
        ops.extend(self.pending.drain());
        Ok((!ops.is_empty()).then_some(TraceStep::Call { function: "MPI_Waitall", wildcard: None }))
    }

    #[inline]
    fn play(&mut self, action: &TraceAction, ops: &mut Vec<Op>) -> Result<Option<TraceStep>, Error> {
        let mut accepted = None;
        match *action {
            TraceAction::Init | TraceAction::Finalize => return Ok(None),
            TraceAction::Compute { flops } => return Ok(Some(TraceStep::Compute { flops })),
            TraceAction::Sleep { seconds } => return Ok(Some(TraceStep::Sleep { seconds })),
            TraceAction::Send { target, tag, bytes, mode, request } => {
                let request = request.map(|key| self.begin(key, |request| Op::Completed { request }));
                ops.extend(target.map(|target| send(target, tag, bytes, mode, request)));
            }
            TraceAction::Recv { source, tag, request } => {
                accepted = Some((source.map(WorldRank), tag));
                ops.push(self.receive(source, tag, request));
            }
            TraceAction::SendRecv { target, bytes, source } => {
                accepted = Some((source.map(WorldRank), Some(0)));
                ops.extend([
                    send(target, 0, bytes, SendMode::Standard, None),
                    self.receive(source, Some(0), None),
                ]);
            }
            TraceAction::Wait(key @ RequestKey { source, target, tag }) => {
                let cause =
                    || format!("no isend or irecv from {source} to {target} with tag {tag} is pending");
                ops.push(self.pending.take(key).ok_or_else(|| self.reader.error(cause()))?);
            }
            TraceAction::Test(key) => {
                // SimGrid too passes over the test of a request that is not pending.
                let Some(end) = self.pending.take(key) else { return Ok(None) };
                self.pending.add(key, end);
                ops.push(end);
                return Ok(Some(TraceStep::Test));
            }
            TraceAction::WaitAll => ops.extend(self.pending.drain()),
            TraceAction::Collective(ref part) => {
                push_collective(part, ops);
                self.flops_after = part.flops;
            }
        }
        let wildcard = accepted.filter(|(source, tag)| source.is_none() || tag.is_none());
        Ok(action.function().map(|function| TraceStep::Call { function, wildcard }))
    }

    /// Numbers a request, and keeps the op that will end it.
    fn begin(&mut self, key: RequestKey, end: impl FnOnce(RequestId) -> Op) -> RequestId {
        self.requests = self.requests.wrapping_add(1);
        self.pending.add(key, end(RequestId(self.requests)));
        RequestId(self.requests)
    }

    fn receive(&mut self, source: Option<u32>, wanted_tag: Option<i32>, key: Option<RequestKey>) -> Op {
        let (comm, source) = (WORLD, source.map(WorldRank));
        let (peer, tag, bytes) = (source.unwrap_or_default(), wanted_tag.unwrap_or(0), Bytes::ZERO);
        match key.map(|key| self.begin(key, |request| Op::Received { request, peer, tag, bytes })) {
            Some(request) => {
                Op::PostRecv { comm, peer: source, tag: wanted_tag, partitioned: false, request }
            }
            None => Op::Recv { comm, peer, tag, bytes, request: None },
        }
    }
}

fn send(target: u32, tag: i32, bytes: u64, mode: SendMode, request: Option<RequestId>) -> Op {
    Op::Send { comm: WORLD, peer: WorldRank(target), tag, bytes: Bytes(bytes), mode, request }
}

fn push_collective(part: &TraceCollective, ops: &mut Vec<Op>) {
    let (root, sent, received) = (part.root.map(WorldRank), Bytes(part.sent), Bytes(part.received));
    ops.push(Op::Collective { comm: WORLD, kind: part.kind, root, sent, received, request: None });
    for peer in 0..part.sent_to.len().max(part.received_from.len()) {
        let [sent, received] =
            [&part.sent_to, &part.received_from].map(|sizes| Bytes(sizes.get(peer).copied().unwrap_or(0)));
        if sent > Bytes::ZERO || received > Bytes::ZERO {
            ops.push(Op::Share { peer: WorldRank(peer as u32), sent, received });
        }
    }
}
