//! The buffers of buffered sends. No message ever waits in one, so there is nothing to flush.

use rankscope_mpi_types::*;

use crate::message::SEND_BUFFER;
use crate::request::active::ActiveOperation;
use crate::table::lock;
use crate::{check, objects, request};

fn attach(slot: &mut Option<(usize, i64)>, buffer: UserBuffer, size: i64) -> Result<()> {
    let size = if buffer == UserBuffer::AUTOMATIC { 0 } else { check::natural(size, "the size")? };
    ensure!(slot.is_none(), ERR_BUFFER, "a buffer is attached already");
    ensure!(size == 0 || buffer != UserBuffer::BOTTOM, ERR_BUFFER, "the buffer is null");
    *slot = Some((buffer.address() as usize, size as i64));
    Ok(())
}

pub fn buffer_attach(buffer: UserBuffer, size: i64) -> Result<()> {
    attach(&mut lock(&SEND_BUFFER), buffer, size)
}

pub fn buffer_detach() -> Result<(usize, i64)> {
    Ok(lock(&SEND_BUFFER).take().unwrap_or_default())
}

pub fn buffer_flush() -> Result<()> {
    Ok(())
}

pub fn buffer_iflush() -> Result<Request> {
    request::publish(ObjectHandle::Comm(Comm::SELF), ActiveOperation::done(Status::EMPTY))
}

pub fn comm_attach_buffer(comm: Comm, buffer: UserBuffer, size: i64) -> Result<()> {
    objects::with(ObjectHandle::Comm(comm), |common| attach(&mut common.send_buffer, buffer, size))?
}

pub fn comm_detach_buffer(comm: Comm) -> Result<(usize, i64)> {
    objects::with(ObjectHandle::Comm(comm), |common| common.send_buffer.take().unwrap_or_default())
}

pub fn comm_flush_buffer(comm: Comm) -> Result<()> {
    objects::with(ObjectHandle::Comm(comm), |_| ())
}

pub fn comm_iflush_buffer(comm: Comm) -> Result<Request> {
    comm_flush_buffer(comm).and_then(|()| buffer_iflush())
}

pub fn session_attach_buffer(session: Session, buffer: UserBuffer, size: i64) -> Result<()> {
    objects::with(ObjectHandle::Session(session), |common| attach(&mut common.send_buffer, buffer, size))?
}

pub fn session_detach_buffer(session: Session) -> Result<(usize, i64)> {
    objects::with(ObjectHandle::Session(session), |common| common.send_buffer.take().unwrap_or_default())
}

pub fn session_flush_buffer(session: Session) -> Result<()> {
    objects::with(ObjectHandle::Session(session), |_| ())
}

pub fn session_iflush_buffer(session: Session) -> Result<Request> {
    session_flush_buffer(session).and_then(|()| buffer_iflush())
}
