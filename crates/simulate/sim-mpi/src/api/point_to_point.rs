//! Sends, receives and probes.

use rankscope_mpi_types::*;
use rankscope_sim_client::{self as client, OperationForm, SendMode};

use crate::datatype::region::TypedBuffer;
use crate::message::{FROM_NOBODY, MESSAGES, OutgoingMessage, ReceiveSelector};
use crate::request::active::status_of;
use crate::request::active::{ActiveOperation, CompletionWork};
use crate::request::{self, progress};

macro_rules! sends {
    ($($mode:ident {
        pub fn $blocking:ident(..);
        pub fn $nonblocking:ident(..);
        pub fn $persistent:ident(..);
    })*) => {$(
        pub fn $blocking(buf: UserBuffer, count: i64, datatype: Datatype, dest: i32, tag: i32, comm: Comm) -> Result<()> {
            let send = OutgoingMessage::new(TypedBuffer::new(buf, count, datatype)?, dest, tag, comm, SendMode::$mode)?;
            send.begin(OperationForm::Blocking)?.wait().result
        }

        pub fn $nonblocking(
            buf: UserBuffer, count: i64, datatype: Datatype, dest: i32, tag: i32, comm: Comm,
        ) -> Result<Request> {
            let send = OutgoingMessage::new(TypedBuffer::new(buf, count, datatype)?, dest, tag, comm, SendMode::$mode)?;
            request::publish(ObjectHandle::Comm(comm), send.begin(OperationForm::Nonblocking)?)
        }

        pub fn $persistent(
            buf: UserBuffer, count: i64, datatype: Datatype, dest: i32, tag: i32, comm: Comm,
        ) -> Result<Request> {
            let send = OutgoingMessage::new(TypedBuffer::new(buf, count, datatype)?, dest, tag, comm, SendMode::$mode)?;
            request::persistent(comm, move || send.begin(OperationForm::Nonblocking))
        }
    )*};
}

sends! {
    Standard {
        pub fn send(..);
        pub fn isend(..);
        pub fn send_init(..);
    }
    Buffered {
        pub fn bsend(..);
        pub fn ibsend(..);
        pub fn bsend_init(..);
    }
    Synchronous {
        pub fn ssend(..);
        pub fn issend(..);
        pub fn ssend_init(..);
    }
    Ready {
        pub fn rsend(..);
        pub fn irsend(..);
        pub fn rsend_init(..);
    }
}

pub fn recv(
    buf: UserBuffer,
    count: i64,
    datatype: Datatype,
    source: i32,
    tag: i32,
    comm: Comm,
    status: Out<Status>,
) -> Result<()> {
    ReceiveSelector::new(source, tag, comm)?
        .receive(TypedBuffer::new(buf, count, datatype)?, OperationForm::Blocking)
        .wait()
        .report(status)
}

pub fn irecv(
    buf: UserBuffer,
    count: i64,
    datatype: Datatype,
    source: i32,
    tag: i32,
    comm: Comm,
) -> Result<Request> {
    let receive = ReceiveSelector::new(source, tag, comm)?
        .receive(TypedBuffer::new(buf, count, datatype)?, OperationForm::Nonblocking);
    request::publish(ObjectHandle::Comm(comm), receive)
}

pub fn recv_init(
    buf: UserBuffer,
    count: i64,
    datatype: Datatype,
    source: i32,
    tag: i32,
    comm: Comm,
) -> Result<Request> {
    let (pattern, room) = (ReceiveSelector::new(source, tag, comm)?, TypedBuffer::new(buf, count, datatype)?);
    request::persistent(comm, move || Ok(pattern.receive(room.clone(), OperationForm::Nonblocking)))
}

/// Each half is its memory, its peer and its tag.
fn exchange(
    send: (TypedBuffer, i32, i32),
    receive: (TypedBuffer, i32, i32),
    comm: Comm,
    form: OperationForm,
) -> Result<ActiveOperation> {
    let pattern = ReceiveSelector::new(receive.1, receive.2, comm)?;
    let sent = OutgoingMessage::new(send.0, send.1, send.2, comm, SendMode::Standard)?.begin(form)?;
    Ok(pattern.receive(receive.0, form).along_with(sent))
}

#[rustfmt::skip]
pub fn sendrecv(
    sendbuf: UserBuffer, sendcount: i64, sendtype: Datatype, dest: i32, sendtag: i32,
    recvbuf: UserBuffer, recvcount: i64, recvtype: Datatype, source: i32, recvtag: i32,
    comm: Comm, status: Out<Status>,
) -> Result<()> {
    let (data, room) = (TypedBuffer::new(sendbuf, sendcount, sendtype)?, TypedBuffer::new(recvbuf, recvcount, recvtype)?);
    exchange((data, dest, sendtag), (room, source, recvtag), comm, OperationForm::Blocking)?.wait().report(status)
}

#[rustfmt::skip]
pub fn isendrecv(
    sendbuf: UserBuffer, sendcount: i64, sendtype: Datatype, dest: i32, sendtag: i32,
    recvbuf: UserBuffer, recvcount: i64, recvtype: Datatype, source: i32, recvtag: i32,
    comm: Comm,
) -> Result<Request> {
    let (data, room) = (TypedBuffer::new(sendbuf, sendcount, sendtype)?, TypedBuffer::new(recvbuf, recvcount, recvtype)?);
    let both = exchange((data, dest, sendtag), (room, source, recvtag), comm, OperationForm::Nonblocking)?;
    request::publish(ObjectHandle::Comm(comm), both)
}

#[rustfmt::skip]
pub fn sendrecv_replace(
    buf: UserBuffer, count: i64, datatype: Datatype, dest: i32, sendtag: i32, source: i32, recvtag: i32,
    comm: Comm, status: Out<Status>,
) -> Result<()> {
    sendrecv(buf, count, datatype, dest, sendtag, buf, count, datatype, source, recvtag, comm, status)
}

#[rustfmt::skip]
pub fn isendrecv_replace(
    buf: UserBuffer, count: i64, datatype: Datatype, dest: i32, sendtag: i32, source: i32, recvtag: i32, comm: Comm,
) -> Result<Request> {
    isendrecv(buf, count, datatype, dest, sendtag, buf, count, datatype, source, recvtag, comm)
}

fn look(source: i32, tag: i32, comm: Comm, blocks: bool, status: Out<Status>) -> Result<bool> {
    let pattern = ReceiveSelector::new(source, tag, comm)?;
    if pattern.is_from_nobody {
        status.set(FROM_NOBODY);
        return Ok(true);
    }
    let found = client::probe(pattern.comm.link, pattern.peer, pattern.tag, blocks);
    progress::deliver_freed();
    Ok(found.map(|envelope| status.set(status_of(envelope))).is_some())
}

pub fn probe(source: i32, tag: i32, comm: Comm, status: Out<Status>) -> Result<()> {
    look(source, tag, comm, true, status).map(drop)
}

pub fn iprobe(source: i32, tag: i32, comm: Comm, status: Out<Status>) -> Result<bool> {
    look(source, tag, comm, false, status)
}

/// `MPI_MESSAGE_NULL` if there is none.
fn claim(source: i32, tag: i32, comm: Comm, blocks: bool, status: Out<Status>) -> Result<Message> {
    let pattern = ReceiveSelector::new(source, tag, comm)?;
    if pattern.is_from_nobody {
        status.set(FROM_NOBODY);
        return Ok(Message::NO_PROC);
    }
    let found = client::matched_probe(pattern.comm.link, pattern.peer, pattern.tag, blocks);
    progress::deliver_freed();
    let Some((envelope, receive)) = found else { return Ok(Message::NULL) };
    status.set(status_of(envelope));
    MESSAGES.insert((receive, comm)).map(Message)
}

pub fn mprobe(source: i32, tag: i32, comm: Comm, status: Out<Status>) -> Result<Message> {
    claim(source, tag, comm, true, status)
}

pub fn improbe(source: i32, tag: i32, comm: Comm, status: Out<Status>) -> Result<(bool, Message)> {
    claim(source, tag, comm, false, status).map(|message| (message != Message::NULL, message))
}

fn receive_claimed(room: TypedBuffer, message: &mut Message) -> Result<(ObjectHandle, ActiveOperation)> {
    let (comm, receive) = match *message {
        Message::NO_PROC => (Comm::SELF, ActiveOperation::done(FROM_NOBODY)),
        _ => MESSAGES
            .remove(message.0)
            .map(|(receive, comm)| (comm, ActiveOperation::new(receive, CompletionWork::Receive(room))))?,
    };
    *message = Message::NULL;
    Ok((ObjectHandle::Comm(comm), receive))
}

pub fn mrecv(
    buf: UserBuffer,
    count: i64,
    datatype: Datatype,
    message: &mut Message,
    status: Out<Status>,
) -> Result<()> {
    let (owner, receive) = receive_claimed(TypedBuffer::new(buf, count, datatype)?, message)?;
    receive.wait().report(status).map_err(|error| error.on(owner))
}

pub fn imrecv(buf: UserBuffer, count: i64, datatype: Datatype, message: &mut Message) -> Result<Request> {
    let (owner, receive) = receive_claimed(TypedBuffer::new(buf, count, datatype)?, message)?;
    request::publish(owner, receive)
}
