//! The buffers of buffered sends. No message ever waits in one, so there is nothing to flush.

use rankscope_mpi_types::*;

use crate::message::SEND_BUFFER;
use crate::request::underway::Underway;
use crate::table::lock;
use crate::{check, facets, request};

fn attach(slot: &mut Option<(usize, i64)>, buffer: Buffer, size: i64) -> Result<()> {
    let size = if buffer == Buffer::AUTOMATIC { 0 } else { check::natural(size, "the size")? };
    ensure!(slot.is_none(), ERR_BUFFER, "a buffer is attached already");
    ensure!(size == 0 || buffer != Buffer::BOTTOM, ERR_BUFFER, "the buffer is null");
    *slot = Some((buffer.address() as usize, size as i64));
    Ok(())
}

pub fn buffer_attach(buffer: Buffer, size: i64) -> Result<()> {
    attach(&mut lock(&SEND_BUFFER), buffer, size)
}

pub fn buffer_detach() -> Result<(usize, i64)> {
    Ok(lock(&SEND_BUFFER).take().unwrap_or_default())
}

pub fn buffer_flush() -> Result<()> {
    Ok(())
}

pub fn buffer_iflush() -> Result<Request> {
    request::publish(Object::Comm(Comm::SELF), Underway::done(Status::EMPTY))
}

pub fn comm_attach_buffer(comm: Comm, buffer: Buffer, size: i64) -> Result<()> {
    facets::with(Object::Comm(comm), |facets| attach(&mut facets.send_buffer, buffer, size))?
}

pub fn comm_detach_buffer(comm: Comm) -> Result<(usize, i64)> {
    facets::with(Object::Comm(comm), |facets| facets.send_buffer.take().unwrap_or_default())
}

pub fn comm_flush_buffer(comm: Comm) -> Result<()> {
    facets::with(Object::Comm(comm), |_| ())
}

pub fn comm_iflush_buffer(comm: Comm) -> Result<Request> {
    comm_flush_buffer(comm).and_then(|()| buffer_iflush())
}

pub fn session_attach_buffer(session: Session, buffer: Buffer, size: i64) -> Result<()> {
    facets::with(Object::Session(session), |facets| attach(&mut facets.send_buffer, buffer, size))?
}

pub fn session_detach_buffer(session: Session) -> Result<(usize, i64)> {
    facets::with(Object::Session(session), |facets| facets.send_buffer.take().unwrap_or_default())
}

pub fn session_flush_buffer(session: Session) -> Result<()> {
    facets::with(Object::Session(session), |_| ())
}

pub fn session_iflush_buffer(session: Session) -> Result<Request> {
    session_flush_buffer(session).and_then(|()| buffer_iflush())
}
