//! SimGrid's time-independent traces: a list, and a file of actions for each rank.
//!
//! The format knows one communicator, no wildcards and few kinds of request. Messages of other communicators
//! get tags of their own, and a receive is written as what it turned out to match. A run that needs more is
//! refused, as SimGrid would replay it to a wrong time.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fmt::Arguments;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use rankscope_format::polling::PollingLoop;
use rankscope_format::{
    Bytes, CollectiveKind, CommId, Communicator, Event, EventKind, Flow, Nanos, Op, OpenError, OpenRequests,
    Rank, Run, SendMode, WorldRank,
};
use rustc_hash::FxHashMap;

use crate::{Error, ExportFailure, ExportTask};

/// SimGrid's code for `MPI_BYTE`.
const BYTE: u8 = 6;
/// Tags from here up are handed out by the export.
const FIRST_NEW_TAG: i32 = 1 << 30;

/// The folder of the ranks' files, for a list of this name.
pub fn folder_name(list: &OsStr) -> OsString {
    [list, "_files".as_ref()].into_iter().collect()
}

/// Whether a folder holds nothing but what this export writes.
pub fn is_own_folder(folder: &Path) -> bool {
    let is_own = |name: &str| {
        name.strip_prefix("rank-").and_then(|rest| rest.strip_suffix(".txt")?.parse::<u32>().ok()).is_some()
    };
    fs::read_dir(folder).is_ok_and(|mut entries| {
        entries.all(|entry| entry.is_ok_and(|entry| entry.file_name().to_str().is_some_and(is_own)))
    })
}

pub fn write(task: &mut ExportTask) -> Result<(), ExportFailure> {
    let run = task.run;
    let is_whole = |rank: &Rank| rank.has_whole_timeline() && rank.paused == Nanos::ZERO;
    if !run.is_complete() || !run.ranks.iter().all(is_whole) {
        let why =
            "lacks calls in its timelines, and SimGrid replays only whole ones; `rankscope report` says why";
        return Err(Error::Refused { path: run.path.clone(), why }.into());
    }
    let folder = folder_name(task.name.as_os_str());
    fs::create_dir(task.folder.join(&folder))?;
    let mut list = BufWriter::new(File::create_new(task.folder.join(task.name))?);
    let mut shared = SharedExportState::default();
    for (done, rank) in run.ranks.iter().enumerate() {
        let file = Path::new(&folder).join(format!("rank-{}.txt", rank.rank));
        // SimGrid would open a relative path from its working directory.
        list.write_all(task.home.join(&file).as_os_str().as_encoded_bytes())?;
        list.write_all(b"\n")?;
        let out = BufWriter::new(File::create_new(task.folder.join(file))?);
        ActionWriter::new(run, rank, out, &mut shared)?.write(rank)?;
        (task.progress)(done as f64 / run.ranks.len() as f64);
    }
    list.flush()?;
    if !shared.obstacles.is_empty() {
        let each = |what| {
            let functions = shared.obstacles.iter().filter(|(found, _)| *found == what);
            let functions: Vec<_> = functions.map(|(_, function)| *function).collect();
            format!("{what} ({})", functions.join(", "))
        };
        let kinds: BTreeSet<_> = shared.obstacles.iter().map(|(what, _)| *what).collect();
        return Err(Error::NotCarried(kinds.into_iter().map(each).collect::<Vec<_>>().join("; ")).into());
    }
    task.notes.push(format!(
        "computation is written for hosts of 1 Gflop/s; smpirun needs `-np {}`",
        run.world_size
    ));
    task.notes.extend(shared.remarks.into_iter().map(String::from));
    Ok(())
}

/// What all ranks add to.
#[derive(Default)]
struct SharedExportState<'a> {
    new_tags: FxHashMap<(CommId, bool, i32), i32>,
    /// What the format cannot carry, and the function that did it.
    obstacles: BTreeSet<(&'static str, &'a str)>,
    remarks: BTreeSet<&'static str>,
}

/// How a request ended.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum RequestEnd {
    Unseen,
    Cancelled,
    Completed,
    Received { peer: WorldRank, tag: i32, bytes: Bytes },
}

/// The ends of a rank's requests, in the order of their beginnings. It takes four bytes for each.
struct RequestEnds {
    distinct: Vec<RequestEnd>,
    order: std::vec::IntoIter<u32>,
}

impl RequestEnds {
    fn of(run: &Run, rank: &Rank) -> Result<Self, OpenError> {
        let (mut distinct, mut order) = (vec![RequestEnd::Unseen], Vec::new());
        let (mut numbers, mut open) = (FxHashMap::default(), FxHashMap::default());
        let mut timeline = run.timeline(rank);
        while let Some(event) = timeline.next_event()? {
            for op in &event.ops {
                if let Some(request) = op.begins() {
                    open.insert(request, order.len());
                    order.push(0);
                }
                let Some(at) = op.ends().and_then(|request| open.remove(&request)) else { continue };
                let end = match *op {
                    Op::Received { peer, tag, bytes, .. } => RequestEnd::Received { peer, tag, bytes },
                    Op::Cancelled { .. } => RequestEnd::Cancelled,
                    Op::Completed { .. } => RequestEnd::Completed,
                    _ => continue,
                };
                order[at] = *numbers.entry(end).or_insert_with(|| {
                    distinct.push(end);
                    distinct.len() as u32 - 1
                });
            }
        }
        Ok(Self { distinct, order: order.into_iter() })
    }

    fn next(&mut self) -> RequestEnd {
        self.distinct[self.order.next().unwrap_or(0) as usize]
    }
}

/// Source, destination and tag: how the format names a request.
type TraceEnvelope = (WorldRank, WorldRank, i32);

struct ActionWriter<'a, 'b> {
    run: &'a Run,
    me: WorldRank,
    out: BufWriter<File>,
    shared: &'b mut SharedExportState<'a>,
    ends: RequestEnds,
    pending: OpenRequests<TraceEnvelope>,
    /// Some request will never be waited for, so `waitall` would wait for too much.
    has_loose_requests: bool,
    /// What the call at hand waits for.
    awaited: Vec<TraceEnvelope>,
    /// The computation since the last action.
    computed: Nanos,
}

impl<'a, 'b> ActionWriter<'a, 'b> {
    fn new(
        run: &'a Run,
        rank: &Rank,
        out: BufWriter<File>,
        shared: &'b mut SharedExportState<'a>,
    ) -> Result<Self, OpenError> {
        Ok(Self {
            run,
            me: rank.rank,
            out,
            shared,
            ends: RequestEnds::of(run, rank)?,
            pending: OpenRequests::default(),
            has_loose_requests: false,
            awaited: Vec::new(),
            computed: Nanos::ZERO,
        })
    }

    fn write(mut self, rank: &Rank) -> Result<(), ExportFailure> {
        self.line(format_args!("init"))?;
        let (mut now, mut last_thread, run) = (rank.began, 0, self.run);
        let mut timeline = run.timeline(rank);
        while let Some(event) = timeline.next_event()? {
            // The time of a local call counts as computation.
            if event.ops.iter().all(|op| matches!(op, Op::Sample { .. })) {
                continue;
            }
            if event.thread != last_thread && event.enter < now {
                self.refuse("threads that communicate at the same time", event);
            }
            self.computed += (event.enter - now).max(Nanos::ZERO);
            (now, last_thread) = (now.max(event.exit), event.thread);
            match event.kind {
                EventKind::Polls => self.computed += PollingLoop::of(event).work(),
                _ => self.call(event)?,
            }
        }
        self.computed += (rank.ended - now).max(Nanos::ZERO);
        self.line(format_args!("finalize"))?;
        Ok(self.out.flush()?)
    }

    fn call(&mut self, event: &Event) -> io::Result<()> {
        let is_blocking =
            |op: &&Op| matches!(op, Op::Send { request: None, .. } | Op::Recv { request: None, .. });
        let is_exchange = event.ops.iter().filter(is_blocking).count() > 1;
        for (at, op) in event.ops.iter().enumerate() {
            let end = op.begins().map(|_| self.ends.next());
            if op.partner().is_some_and(|(peer, _)| peer == Some(WorldRank::OUTSIDE)) {
                self.refuse("communication with spawned processes", event);
                continue;
            }
            match *op {
                _ if end == Some(RequestEnd::Cancelled) => {}
                Op::Send { comm, peer, tag, bytes, mode, request } => {
                    if mode == SendMode::Synchronous {
                        self.shared.remarks.insert("synchronous sends are written as standard ones");
                    }
                    let tag = self.tag(comm, mode == SendMode::Partitioned, tag);
                    if request.is_none() && !is_exchange && mode != SendMode::Buffered {
                        self.line(format_args!("send {peer} {tag} {} {BYTE}", bytes.0))?;
                        continue;
                    }
                    self.line(format_args!("isend {peer} {tag} {} {BYTE}", bytes.0))?;
                    match request {
                        _ if mode == SendMode::Buffered || end == Some(RequestEnd::Unseen) => {
                            self.has_loose_requests = true
                        }
                        Some(request) => drop(self.pending.begin(request, (self.me, peer, tag))),
                        None => self.awaited.push((self.me, peer, tag)),
                    }
                }
                Op::Recv { comm, peer, tag, bytes, .. } => {
                    let (tag, name) =
                        (self.tag(comm, false, tag), if is_exchange { "irecv" } else { "recv" });
                    self.line(format_args!("{name} {peer} {tag} {} {BYTE}", bytes.0))?;
                    self.awaited.extend(is_exchange.then_some((peer, self.me, tag)));
                }
                Op::PostRecv { comm, partitioned, request, .. } => match end {
                    Some(RequestEnd::Received { peer, tag, bytes }) if peer != WorldRank::OUTSIDE => {
                        let tag = self.tag(comm, partitioned, tag);
                        self.line(format_args!("irecv {peer} {tag} {} {BYTE}", bytes.0))?;
                        self.pending.begin(request, (peer, self.me, tag));
                    }
                    _ => self.refuse("receives whose end was not seen", event),
                },
                Op::Received { .. } | Op::Completed { .. } => {
                    self.awaited.extend(self.pending.end(&event.ops[at]))
                }
                Op::Collective { .. } => self.collective(event, &event.ops[at..])?,
                Op::Rma { .. } | Op::Sync { .. } => self.refuse("one-sided communication", event),
                Op::Io { .. } => {
                    self.shared.remarks.insert("file access is written as a sleep of its recorded time");
                    self.line(format_args!("sleep {}", (event.exit - event.enter).seconds().max(0.0)))?;
                }
                _ => {}
            }
        }
        let mut awaited = std::mem::take(&mut self.awaited);
        if awaited.len() > 1 && self.pending.is_empty() && !self.has_loose_requests {
            self.line(format_args!("waitall {}", awaited.len()))?;
        } else {
            awaited
                .iter()
                .try_for_each(|(from, to, tag)| self.line(format_args!("wait {from} {to} {tag}")))?;
        }
        awaited.clear();
        self.awaited = awaited;
        Ok(())
    }

    /// `ops` begins with the collective.
    fn collective(&mut self, event: &Event, ops: &[Op]) -> io::Result<()> {
        use CollectiveKind::*;
        let [Op::Collective { comm, kind, root, sent, received, request }, rest @ ..] = ops else {
            return Ok(());
        };
        let (comm, ranks) = (&self.run.comms[comm.index()], self.run.world_size);
        let members = self.run.groups[comm.group.index()].len();
        let is_world = members == ranks && comm.other_group.is_none();
        let obstacle = match kind {
            WinCreate | WinFence | WinFree => Some("one-sided communication"),
            CommCreate if !is_world || request.is_some() => {
                self.shared
                    .remarks
                    .insert("making a communicator takes no time, unless all ranks wait for it");
                return Ok(());
            }
            _ if kind.flow() == Flow::Neighbors => Some("neighbourhood collectives"),
            _ if members == 1 && comm.other_group.is_none() => return Ok(()),
            _ if !is_world => Some("collectives of some of the ranks"),
            _ if request.is_some() => Some("non-blocking collectives"),
            _ => None,
        };
        if let Some(what) = obstacle {
            self.refuse(what, event);
            return Ok(());
        }

        let by_peer = if kind.sends_by_peer() || kind.receives_by_peer() { ranks as usize } else { 0 };
        let (mut to, mut from) = (vec![0; by_peer], vec![0; by_peer]);
        for op in rest {
            let Op::Share { peer, sent, received } = *op else { break };
            if peer.index() < by_peer {
                (to[peer.index()], from[peer.index()]) = (sent.0, received.0);
            }
        }
        let list = |sizes: &[u64]| sizes.iter().map(u64::to_string).collect::<Vec<_>>().join(" ");
        let total = |sizes: &[u64]| sizes.iter().copied().map(Bytes).sum::<Bytes>().0;
        let (root, sent, received) = (root.unwrap_or(WorldRank(0)), sent.0, received.0);
        let each = sent.max(received);
        let text = match kind {
            Bcast => format!("bcast {each} {root} {BYTE}"),
            Reduce => format!("reduce {each} 0 {root} {BYTE}"),
            Allreduce => format!("allreduce {each} 0 {BYTE}"),
            Scan => format!("scan {each} 0 {BYTE}"),
            Exscan => format!("exscan {each} 0 {BYTE}"),
            Gather => format!("gather {each} {each} {root} {BYTE} {BYTE}"),
            Scatter => format!("scatter {each} {each} {root} {BYTE} {BYTE}"),
            Allgather => format!("allgather {each} {each} {BYTE} {BYTE}"),
            Alltoall => format!("alltoall {each} {each} {BYTE} {BYTE}"),
            Gatherv => format!("gatherv {sent} {} {root} {BYTE} {BYTE}", list(&from)),
            Scatterv => format!("scatterv {} {received} {root} {BYTE} {BYTE}", list(&to)),
            Allgatherv => format!("allgatherv {sent} {} {BYTE} {BYTE}", list(&from)),
            Alltoallv | Alltoallw => {
                format!(
                    "alltoallv {} {} {} {} {BYTE} {BYTE}",
                    total(&to),
                    list(&to),
                    total(&from),
                    list(&from)
                )
            }
            ReduceScatter => format!("reducescatter {} 0 {BYTE}", list(&to)),
            ReduceScatterBlock => format!("reducescatter {} 0 {BYTE}", list(&vec![each; ranks as usize])),
            _ => "barrier".into(),
        };
        self.line(format_args!("{text}"))
    }

    /// The one tag that stands for a communicator and a tag.
    fn tag(&mut self, comm: CommId, is_partitioned: bool, tag: i32) -> i32 {
        if self.run.comms[comm.index()].key == Communicator::WORLD_KEY
            && !is_partitioned
            && tag < FIRST_NEW_TAG
        {
            return tag;
        }
        let next = FIRST_NEW_TAG.saturating_add(self.shared.new_tags.len() as i32);
        *self.shared.new_tags.entry((comm, is_partitioned, tag)).or_insert(next)
    }

    fn refuse(&mut self, what: &'static str, event: &Event) {
        self.shared.obstacles.insert((what, &self.run.sites[event.site.index()].function));
    }

    fn line(&mut self, action: Arguments) -> io::Result<()> {
        if let Nanos(flops @ 1..) = std::mem::take(&mut self.computed) {
            writeln!(self.out, "{} compute {flops}", self.me)?;
        }
        writeln!(self.out, "{} {action}", self.me)
    }
}
