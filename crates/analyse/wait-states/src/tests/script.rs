//! Writing small runs, and collecting everything that their analysis reports.

use std::io;

use rankscope_format::*;
use tempfile::TempDir;

use crate::forward_pass::PassTuning;
use crate::*;

pub const WORLD: CommId = CommId(0);
/// The smallest rounds, with every record of a wait in the temporary file.
pub const TINY: PassTuning =
    PassTuning { round: 1, share: 1, round_batch: 1, spill_after: 0, ..PassTuning::DEFAULT };

pub struct RunScript {
    pub writer: RunWriter,
    folder: TempDir,
    comms: u64,
}

impl RunScript {
    pub fn new(ranks: u32) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let writer = RunWriter::create(folder.path(), MadeBy::Simulate, ranks).unwrap();
        Self { writer, folder, comms: 0 }
    }

    pub fn comm(&mut self, members: &[u32], others: &[u32]) -> CommId {
        let mut group = |ranks: &[u32]| self.writer.group(ranks.iter().copied().map(WorldRank).collect());
        let (group, other_group) = (group(members), (!others.is_empty()).then(|| group(others)));
        self.comms += 1;
        self.writer.comm(Communicator { key: 100 + self.comms, group, other_group, is_window: false })
    }

    /// `function` is without its `MPI_`.
    pub fn site(&mut self, function: &str) -> SiteId {
        self.writer.site(&format!("MPI_{function}"), &[])
    }

    pub fn call(&mut self, rank: u32, function: &str, times: (i64, i64), ops: &[Op]) {
        self.event(rank, function, times, ops, |_| {});
    }

    pub fn gap(&mut self, rank: u32, times: (i64, i64), ops: &[Op]) {
        self.event(rank, "Pcontrol", times, ops, |event| event.kind = EventKind::Gap);
    }

    pub fn event(
        &mut self,
        rank: u32,
        function: &str,
        times: (i64, i64),
        ops: &[Op],
        edit: impl FnOnce(&mut Event),
    ) {
        let mut event = Event::call(self.site(function), Nanos(times.0), Nanos(times.1), ops.to_vec());
        edit(&mut event);
        self.writer.push(WorldRank(rank), &event).unwrap();
    }

    pub fn finish(self) -> (Run, TempDir) {
        self.writer.finish().unwrap();
        (Run::open(self.folder.path()).unwrap(), self.folder)
    }

    /// Also checks that the size of the rounds changes nothing.
    pub fn analyse(self) -> Observed {
        let (run, _folder) = self.finish();
        let (observed, in_tiny_rounds) = (Observed::of(&run, PassTuning::DEFAULT), Observed::of(&run, TINY));
        assert_eq!(observed.trace.waits, in_tiny_rounds.trace.waits);
        assert_eq!(observed.trace.matching, in_tiny_rounds.trace.matching);
        assert_eq!(observed.trace.critical_path, in_tiny_rounds.trace.critical_path);
        observed
    }
}

#[derive(Default)]
pub struct Observed {
    pub trace: WaitAnalysis,
    pub events: Vec<(WorldRank, Event)>,
    pub messages: Vec<MatchedMessage>,
    pub epochs: Vec<RmaEpoch>,
    pub waits: Vec<Wait>,
    pub segments: Vec<PathSegment>,
    progress: f64,
}

impl Observed {
    /// Also checks what must hold for any input.
    pub fn of(run: &Run, tuning: PassTuning) -> Self {
        let mut observed = Self::default();
        observed.trace = passes::analyse(run, &mut observed, tuning, |_| {}).unwrap();
        let Self { trace, segments, waits, progress, .. } = &observed;
        assert_eq!(*progress, 1.0);
        assert!(waits.iter().all(|wait| wait.length() > Nanos::ZERO));
        if !trace.coverage.is_estimated() {
            assert_eq!(trace.waiting(), waits.iter().map(Wait::length).sum());
        }
        assert_eq!(trace.waiting(), trace.unexplained + trace.delays.iter().map(Delay::cost).sum());
        let path = &trace.critical_path;
        assert_eq!(path.length, path.by_activity.iter().map(|share| share.time).sum());
        assert_eq!(path.length, segments.iter().map(|segment| segment.to - segment.from).sum());
        assert!(segments.windows(2).all(|pair| pair[1].to == pair[0].from));

        assert_eq!(*trace, super::workers::analyse(run, 2 + waits.len() % 2, tuning), "with workers");

        let mut streamed = Self::default();
        passes::stream(run, None, &mut streamed, tuning).unwrap();
        assert!(streamed.events == observed.events && streamed.messages == observed.messages);
        assert!(streamed.epochs == observed.epochs && streamed.waits == observed.waits);
        observed
    }

    /// The pattern, rank, causing rank and length of each wait, sorted.
    pub fn waits(&self) -> Vec<(WaitPattern, u32, u32, i64)> {
        let brief = |wait: &Wait| (wait.pattern, wait.call.rank.0, wait.cause.rank.0, wait.length().0);
        let mut waits: Vec<_> = self.waits.iter().map(brief).collect();
        waits.sort();
        waits
    }

    /// When each message's send began and its receive was posted, sorted.
    pub fn pairs(&self) -> Vec<(i64, i64)> {
        let mut pairs: Vec<_> =
            self.messages.iter().map(|each| (each.send.enter.0, each.post.enter.0)).collect();
        pairs.sort();
        pairs
    }
}

impl Observer for Observed {
    fn streams(&self) -> ObservedStreams {
        ObservedStreams::ALL
    }

    fn progress(&mut self, done: f64) {
        assert!(self.progress - 1e-9 <= done && done <= 1.0, "{done} after {}", self.progress);
        self.progress = done;
    }

    fn event(&mut self, rank: WorldRank, event: &Event) -> io::Result<()> {
        self.events.push((rank, event.clone()));
        Ok(())
    }

    fn message(&mut self, message: &MatchedMessage) -> io::Result<()> {
        self.messages.push(*message);
        Ok(())
    }

    fn epoch(&mut self, epoch: &RmaEpoch) -> io::Result<()> {
        self.epochs.push(*epoch);
        Ok(())
    }

    fn wait(&mut self, wait: &Wait) -> io::Result<()> {
        self.waits.push(*wait);
        Ok(())
    }

    fn critical_segment(&mut self, segment: &PathSegment) -> io::Result<()> {
        self.segments.push(*segment);
        Ok(())
    }
}

pub const EIGHT: Bytes = Bytes(8);

pub fn send_on(comm: CommId, peer: u32, tag: i32, mode: SendMode, request: Option<u32>) -> Op {
    Op::Send { comm, peer: WorldRank(peer), tag, bytes: EIGHT, mode, request: request.map(RequestId) }
}

pub fn send(peer: u32, tag: i32) -> Op {
    send_on(WORLD, peer, tag, SendMode::Standard, None)
}

pub fn isend(peer: u32, tag: i32, request: u32) -> Op {
    send_on(WORLD, peer, tag, SendMode::Standard, Some(request))
}

pub fn recv_on(comm: CommId, peer: u32, tag: i32) -> Op {
    Op::Recv { comm, peer: WorldRank(peer), tag, bytes: EIGHT, request: None }
}

pub fn recv(peer: u32, tag: i32) -> Op {
    recv_on(WORLD, peer, tag)
}

pub fn irecv(peer: Option<u32>, tag: Option<i32>, request: u32) -> Op {
    Op::PostRecv {
        comm: WORLD,
        peer: peer.map(WorldRank),
        tag,
        partitioned: false,
        request: RequestId(request),
    }
}

pub fn received(request: u32, peer: u32, tag: i32) -> Op {
    Op::Received { request: RequestId(request), peer: WorldRank(peer), tag, bytes: EIGHT }
}

pub fn completed(request: u32) -> Op {
    Op::Completed { request: RequestId(request) }
}

/// A collective in which `rank` sends and receives what its kind and root imply.
pub fn collective(
    comm: CommId,
    kind: CollectiveKind,
    rank: u32,
    root: Option<u32>,
    request: Option<u32>,
) -> Op {
    let moves = |roots_side| {
        let moves = kind.flow() != Flow::None && (kind.flow() != roots_side || root == Some(rank));
        if moves { EIGHT } else { Bytes::ZERO }
    };
    let (sent, received) = (moves(Flow::FromRoot), moves(Flow::ToRoot));
    Op::Collective { comm, kind, root: root.map(WorldRank), sent, received, request: request.map(RequestId) }
}

pub fn barrier() -> Op {
    collective(WORLD, CollectiveKind::Barrier, 0, None, None)
}

pub fn skipped(channel: Channel, peer: u32, count: u64) -> Op {
    Op::Skipped { comm: WORLD, channel, peer: WorldRank(peer), tag: 0, count }
}
