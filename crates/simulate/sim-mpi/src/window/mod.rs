//! Windows, and the transfers through them.

pub mod memory;
pub mod order;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use rankscope_mpi_types::*;
use rankscope_sim_client::{self as client, Bytes, CommRank, OperationForm, RmaKind, RmaSyncKind, WaitUntil};

use self::memory::WindowMemory;
use self::order::RmaOrder;
use crate::datatype::layout::product;
use crate::datatype::region::TypedBuffer;
use crate::group::{self, Members};
use crate::object_common::ObjectCommon;
use crate::request::active::{ActiveOperation, CompletionWork, DeliverResult};
use crate::request::progress;
use crate::table::{HandleTable, lock};
use crate::{check, datatype, operation, process};

const MOST_UNFETCHED_BYTES: usize = 4 << 20;
/// About what a reply takes beyond its data.
const REPLY_OVERHEAD: usize = 256;

pub struct WindowObject {
    pub link: client::ClientComm,
    pub rank: CommRank,
    pub members: Arc<Members>,
    pub memory: WindowMemory,
    pub epochs: Mutex<WindowEpochs>,
    pub object_common: Mutex<ObjectCommon>,
}

#[derive(Default)]
pub struct WindowEpochs {
    pub is_fenced: bool,
    pub is_all_locked: bool,
    pub locked: BTreeSet<CommRank>,
    /// The targets of `MPI_Win_start`, sorted.
    pub started: Option<Vec<CommRank>>,
    pub is_posted: bool,
    /// By target.
    awaited: BTreeMap<CommRank, Vec<AwaitedReply>>,
    /// About what the replies to transfers without a request have taken since the last were fetched.
    unfetched_bytes: usize,
}

/// A transfer whose reply a synchronisation must put in place.
struct AwaitedReply {
    request: client::ClientRequest,
    reply: Arc<ReplyDestination>,
    /// Then the program ends the request, before or after the synchronisation.
    has_request: bool,
}

/// Where the reply to an order goes.
pub struct ReplyDestination {
    len: usize,
    room: Option<TypedBuffer>,
    is_due: AtomicBool,
}

impl DeliverResult for ReplyDestination {
    fn deliver_result(&self, completion: client::RequestCompletion) -> Result<()> {
        self.deliver(&completion.data)
    }
}

impl ReplyDestination {
    pub fn deliver(&self, data: &client::SharedBuffer) -> Result<()> {
        if !self.is_due.swap(false, Ordering::Relaxed) {
            return Ok(());
        }
        ensure!(data.len() == self.len, ERR_RMA_RANGE, "the target's memory is not attached to the window");
        self.room.as_ref().map_or(Ok(()), |room| room.receive(data))
    }

    fn is_due(&self) -> bool {
        self.is_due.load(Ordering::Relaxed)
    }
}

pub static WINDOWS: HandleTable<Arc<WindowObject>> = HandleTable::new(ERR_WIN, "window");

pub fn get(win: Win) -> Result<Arc<WindowObject>> {
    process::identity()?;
    WINDOWS.get(win.0)
}

/// The rank, displacement, count and datatype that describe memory of a target.
#[derive(Clone, Copy)]
pub struct TargetBuffer(pub i32, pub i64, pub i64, pub Datatype);

pub struct RmaTransfer {
    pub kind: RmaKind,
    /// As in [`RmaOrder`].
    pub op: OpHandle,
    pub operand: Option<TypedBuffer>,
    pub comparand: Option<TypedBuffer>,
    pub result: Option<TypedBuffer>,
    pub target: TargetBuffer,
}

impl WindowEpochs {
    pub fn is_locked(&self, target: CommRank) -> bool {
        self.is_all_locked || self.locked.contains(&target)
    }

    pub fn is_passive(&self) -> bool {
        self.is_all_locked || !self.locked.is_empty()
    }

    /// Whether an access epoch is open, other than a fence's.
    pub fn is_accessing(&self) -> bool {
        self.is_passive() || self.started.is_some()
    }

    /// Whether any epoch is open, other than a fence's.
    pub fn is_open(&self) -> bool {
        self.is_accessing() || self.is_posted
    }

    fn admits(&self, target: CommRank) -> bool {
        let is_started = |targets: &Vec<_>| targets.binary_search(&target).is_ok();
        self.is_locked(target) || self.started.as_ref().map_or(self.is_fenced, is_started)
    }
}

impl WindowObject {
    /// `None` for `MPI_PROC_NULL`.
    pub fn peer(&self, rank: i32) -> Result<Option<CommRank>> {
        group::peer_in(&self.members, rank)
    }

    /// The result matters only in the non-blocking form.
    pub fn transfer(&self, transfer: RmaTransfer, form: OperationForm) -> Result<ActiveOperation> {
        let RmaTransfer {
            kind,
            op,
            operand,
            comparand,
            result,
            target: TargetBuffer(rank, displacement, count, datatype),
        } = transfer;
        check::count(count)?;
        let layout = datatype::committed(datatype)?;
        let Some(target) = self.peer(rank)? else { return Ok(ActiveOperation::done(Status::EMPTY)) };
        ensure!(lock(&self.epochs).admits(target), ERR_RMA_SYNC, "no epoch gives access to rank {rank}");
        if !matches!(op, OpHandle::REPLACE | OpHandle::NO_OP) && comparand.is_none() {
            operation::kernel(op, &layout)?;
            let is_alike = |data: &TypedBuffer| data.len() == 0 || data.layout.uniform.is_some();
            ensure!(operand.iter().all(is_alike), ERR_TYPE, "the data is not all of one predefined datatype");
        }

        // As in a message, the side that receives may have room to spare.
        let room = product(count, layout.size)? as usize;
        let [written, read] = [&operand, &result].map(|side| side.as_ref().map(TypedBuffer::len));
        let len = if read.is_some() { room } else { written.unwrap_or(0) };
        ensure!(
            len <= room
                && written.is_none_or(|written| written == len)
                && read.is_none_or(|read| read >= len),
            ERR_TYPE,
            "the origin's data does not match the target's {room} bytes"
        );
        let runs = self.memory.runs(target, displacement, count, &layout, len)?;
        let operands: Vec<_> = operand.iter().chain(&comparand).collect();
        let element = layout.uniform.map_or(Datatype::BYTE, |basic| basic.handle);
        let op = if len == 0 { OpHandle::NO_OP } else { op };
        let order =
            RmaOrder { op, element, fetches: result.is_some(), runs: &runs, operands: &operands }.pack();
        let [written, read] = [written, read].map(|len| Bytes(len.unwrap_or(0) as u64));
        let request = client::access(
            &client::RmaAccess { window: self.link, kind, target, written, read },
            form,
            order,
        );

        let has_request = form == OperationForm::Nonblocking;
        if result.is_none() && self.memory.flavor() != WIN_FLAVOR_DYNAMIC {
            if has_request {
                return Ok(ActiveOperation::new(request, CompletionWork::Sent));
            }
            client::free(request);
            return Ok(ActiveOperation::done(Status::EMPTY));
        }
        let reply = Arc::new(ReplyDestination {
            len: if result.is_some() { len } else { 0 },
            room: result,
            is_due: true.into(),
        });
        let mut epochs = lock(&self.epochs);
        epochs.unfetched_bytes += if has_request { 0 } else { reply.len + REPLY_OVERHEAD };
        let must_fetch = epochs.unfetched_bytes > MOST_UNFETCHED_BYTES;
        let awaited = epochs.awaited.entry(target).or_default();
        if awaited.len() == awaited.capacity() {
            awaited.retain(|earlier| earlier.reply.is_due());
            // The next sweep is as many transfers away as this one has left.
            awaited.reserve(awaited.len());
        }
        awaited.push(AwaitedReply { request, reply: reply.clone(), has_request });
        drop(epochs);
        if must_fetch {
            self.fetch_replies()?;
        }
        Ok(ActiveOperation::new(request, CompletionWork::Reply(reply)))
    }

    /// Puts replies in place before their epoch ends, as MPI may, so that they do not pile up in a long one.
    fn fetch_replies(&self) -> Result<()> {
        let mut epochs = lock(&self.epochs);
        epochs.unfetched_bytes = 0;
        let without_request =
            epochs.awaited.values_mut().flat_map(|all| all.extract_if(.., |it| !it.has_request));
        let fetched: Vec<_> = without_request.collect();
        drop(epochs);
        client::fetch_replies(&fetched.iter().map(|awaited| awaited.request).collect::<Vec<_>>());
        progress::deliver_freed();
        deliver(fetched)
    }

    /// Synchronises with one target or all, and completes the transfers to them.
    pub fn complete(&self, kind: RmaSyncKind, target: Option<CommRank>) -> Result<()> {
        self.synchronise(kind, target.as_slice());
        self.collect_replies(target)
    }

    pub fn synchronise(&self, kind: RmaSyncKind, peers: &[CommRank]) {
        client::synchronise(self.link, kind, peers);
        progress::deliver_freed();
    }

    pub fn lock(&self, kind: RmaSyncKind, peers: &[CommRank], assertion: i32) {
        let synchronise =
            if assertion & MODE_NOCHECK == 0 { client::synchronise } else { client::synchronise_unchecked };
        synchronise(self.link, kind, peers);
        progress::deliver_freed();
    }

    pub fn collect_replies(&self, target: Option<CommRank>) -> Result<()> {
        let mut ended = match target {
            Some(target) => lock(&self.epochs).awaited.remove(&target).unwrap_or_default(),
            None => std::mem::take(&mut lock(&self.epochs).awaited).into_values().flatten().collect(),
        };
        ended.retain(|awaited| awaited.reply.is_due());
        progress::wait(&ended.iter().map(|awaited| awaited.request).collect::<Vec<_>>(), WaitUntil::All);
        deliver(ended)
    }
}

/// Puts replies in place that have come. All are, even after an error.
fn deliver(replied: Vec<AwaitedReply>) -> Result<()> {
    let mut result = Ok(());
    for AwaitedReply { request, reply, has_request } in replied {
        let completion = if has_request { client::peek(request) } else { client::take(request) };
        result = result.and(reply.deliver(&completion.data));
    }
    result
}
