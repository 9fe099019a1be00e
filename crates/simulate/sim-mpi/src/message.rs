//! The two ends of a message, with their arguments checked.

use std::sync::{Arc, Mutex};

use rankscope_mpi_types::*;
use rankscope_sim_client::{self as client, CommRank, OperationForm, SendMode};

use crate::communicator::{self, CommObject};
use crate::datatype::region::TypedBuffer;
use crate::request::active::{ActiveOperation, CompletionWork};
use crate::session;
use crate::table::{HandleTable, lock};

/// The receives that matched probes have begun.
pub static MESSAGES: HandleTable<(client::ClientRequest, Comm)> = HandleTable::new(ERR_ARG, "message");
/// The address and size of the process's buffer for buffered sends.
pub static SEND_BUFFER: Mutex<Option<(usize, i64)>> = Mutex::new(None);

pub const FROM_NOBODY: Status = Status { source: PROC_NULL, ..Status::EMPTY };

pub fn check_tag(tag: i32) -> Result<i32> {
    ensure!(tag >= 0, ERR_TAG, "the tag {tag} is negative");
    Ok(tag)
}

pub struct OutgoingMessage {
    comm: Arc<CommObject>,
    peer: Option<CommRank>,
    tag: i32,
    mode: SendMode,
    data: TypedBuffer,
}

impl OutgoingMessage {
    #[inline]
    pub fn new(data: TypedBuffer, dest: i32, tag: i32, comm: Comm, mode: SendMode) -> Result<Self> {
        let comm = communicator::get(comm)?;
        Ok(Self { peer: comm.peer(dest)?, tag: check_tag(tag)?, comm, mode, data })
    }

    #[inline]
    pub fn begin(&self, form: OperationForm) -> Result<ActiveOperation> {
        let Some(peer) = self.peer else { return Ok(ActiveOperation::done(FROM_NOBODY)) };
        if self.mode == SendMode::Buffered {
            self.check_buffer()?;
        }
        let request = client::send(self.comm.link, peer, self.tag, self.mode, form, self.data.pack());
        Ok(ActiveOperation::new(request, CompletionWork::Sent))
    }

    pub fn begin_partitioned(&self, pairing: u16) -> ActiveOperation {
        let send = |peer| client::send_partitioned(self.comm.link, peer, self.tag, pairing, self.data.pack());
        self.peer.map_or(ActiveOperation::done(FROM_NOBODY), |peer| {
            ActiveOperation::new(send(peer), CompletionWork::Sent)
        })
    }

    /// Every send copies its data at once, so the attached buffer itself stays unused.
    fn check_buffer(&self) -> Result<()> {
        let own = lock(&self.comm.object_common).send_buffer;
        let Some((address, size)) = own.or_else(session::send_buffer).or(*lock(&SEND_BUFFER)) else {
            return refuse!(ERR_BUFFER, "no buffer is attached for buffered sends");
        };
        let (len, is_automatic) = (self.data.len(), address == UserBuffer::AUTOMATIC.address() as usize);
        ensure!(is_automatic || len as i64 <= size, ERR_BUFFER, "{len} bytes exceed the attached {size}");
        Ok(())
    }
}

/// What a receive or a probe matches.
pub struct ReceiveSelector {
    pub comm: Arc<CommObject>,
    pub is_from_nobody: bool,
    /// `None` is a wildcard.
    pub peer: Option<CommRank>,
    pub tag: Option<i32>,
}

impl ReceiveSelector {
    #[inline]
    pub fn new(source: i32, tag: i32, comm: Comm) -> Result<Self> {
        let comm = communicator::get(comm)?;
        let peer = if source == ANY_SOURCE { None } else { comm.peer(source)? };
        let tag = if tag == ANY_TAG { None } else { Some(check_tag(tag)?) };
        Ok(Self { comm, is_from_nobody: source == PROC_NULL, peer, tag })
    }

    #[inline]
    pub fn receive(&self, room: TypedBuffer, form: OperationForm) -> ActiveOperation {
        if self.is_from_nobody {
            return ActiveOperation::done(FROM_NOBODY);
        }
        ActiveOperation::new(
            client::receive(self.comm.link, self.peer, self.tag, form),
            CompletionWork::Receive(room),
        )
    }
}
