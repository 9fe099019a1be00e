//! The two ends of a message, with their arguments checked.

use std::sync::{Arc, Mutex};

use rankscope_link::{self as link, CommRank, Envelope, Form, SendMode};
use rankscope_mpi_types::*;

use crate::communicator::{self, Communicator};
use crate::datatype::region::Region;
use crate::request::underway::{Ending, Underway};
use crate::session;
use crate::table::{Table, lock};

/// The receives that matched probes have begun.
pub static MESSAGES: Table<(link::Request, Comm)> = Table::new(ERR_ARG, "message");
/// The address and size of the process's buffer for buffered sends.
pub static SEND_BUFFER: Mutex<Option<(usize, i64)>> = Mutex::new(None);

pub const FROM_NOBODY: Status = Status { source: PROC_NULL, ..Status::EMPTY };

pub fn status_of(Envelope { source, tag, len }: Envelope) -> Status {
    Status { source: source.0 as i32, tag, bytes: len as i64, ..Status::EMPTY }
}

pub fn check_tag(tag: i32) -> Result<i32> {
    ensure!(tag >= 0, ERR_TAG, "the tag {tag} is negative");
    Ok(tag)
}

pub struct Outgoing {
    comm: Arc<Communicator>,
    peer: Option<CommRank>,
    tag: i32,
    mode: SendMode,
    data: Region,
}

impl Outgoing {
    #[inline]
    pub fn new(data: Region, dest: i32, tag: i32, comm: Comm, mode: SendMode) -> Result<Self> {
        let comm = communicator::get(comm)?;
        Ok(Self { peer: comm.peer(dest)?, tag: check_tag(tag)?, comm, mode, data })
    }

    #[inline]
    pub fn begin(&self, form: Form) -> Result<Underway> {
        let Some(peer) = self.peer else { return Ok(Underway::done(FROM_NOBODY)) };
        if self.mode == SendMode::Buffered {
            self.check_buffer()?;
        }
        let request = link::send(self.comm.link, peer, self.tag, self.mode, form, self.data.pack());
        Ok(Underway::new(request, Ending::Sent))
    }

    pub fn begin_partitioned(&self, pairing: u16) -> Underway {
        let send = |peer| link::send_partitioned(self.comm.link, peer, self.tag, pairing, self.data.pack());
        self.peer.map_or(Underway::done(FROM_NOBODY), |peer| Underway::new(send(peer), Ending::Sent))
    }

    /// Every send copies its data at once, so the attached buffer itself stays unused.
    fn check_buffer(&self) -> Result<()> {
        let own = lock(&self.comm.facets).send_buffer;
        let Some((address, size)) = own.or_else(session::send_buffer).or(*lock(&SEND_BUFFER)) else {
            return refuse!(ERR_BUFFER, "no buffer is attached for buffered sends");
        };
        let (len, is_automatic) = (self.data.len(), address == Buffer::AUTOMATIC.address() as usize);
        ensure!(is_automatic || len as i64 <= size, ERR_BUFFER, "{len} bytes exceed the attached {size}");
        Ok(())
    }
}

/// What a receive or a probe matches.
pub struct Pattern {
    pub comm: Arc<Communicator>,
    pub is_from_nobody: bool,
    /// `None` is a wildcard.
    pub peer: Option<CommRank>,
    pub tag: Option<i32>,
}

impl Pattern {
    #[inline]
    pub fn new(source: i32, tag: i32, comm: Comm) -> Result<Self> {
        let comm = communicator::get(comm)?;
        let peer = if source == ANY_SOURCE { None } else { comm.peer(source)? };
        let tag = if tag == ANY_TAG { None } else { Some(check_tag(tag)?) };
        Ok(Self { comm, is_from_nobody: source == PROC_NULL, peer, tag })
    }

    #[inline]
    pub fn receive(&self, room: Region, form: Form) -> Underway {
        if self.is_from_nobody {
            return Underway::done(FROM_NOBODY);
        }
        Underway::new(link::receive(self.comm.link, self.peer, self.tag, form), Ending::Receive(room))
    }
}
