//! Sends, receives and probes.

use rankscope_link::{self as link, Form, SendMode};
use rankscope_mpi_types::*;

use crate::datatype::region::Region;
use crate::message::{self, FROM_NOBODY, MESSAGES, Outgoing, Pattern};
use crate::request::underway::{Ending, Underway};
use crate::request::{self, progress};

macro_rules! sends {
    ($($mode:ident {
        pub fn $blocking:ident(..);
        pub fn $nonblocking:ident(..);
        pub fn $persistent:ident(..);
    })*) => {$(
        pub fn $blocking(buf: Buffer, count: i64, datatype: Datatype, dest: i32, tag: i32, comm: Comm) -> Result<()> {
            let send = Outgoing::new(Region::new(buf, count, datatype)?, dest, tag, comm, SendMode::$mode)?;
            send.begin(Form::Blocking)?.wait().result
        }

        pub fn $nonblocking(
            buf: Buffer, count: i64, datatype: Datatype, dest: i32, tag: i32, comm: Comm,
        ) -> Result<Request> {
            let send = Outgoing::new(Region::new(buf, count, datatype)?, dest, tag, comm, SendMode::$mode)?;
            request::publish(Object::Comm(comm), send.begin(Form::Nonblocking)?)
        }

        pub fn $persistent(
            buf: Buffer, count: i64, datatype: Datatype, dest: i32, tag: i32, comm: Comm,
        ) -> Result<Request> {
            let send = Outgoing::new(Region::new(buf, count, datatype)?, dest, tag, comm, SendMode::$mode)?;
            request::persistent(comm, move || send.begin(Form::Nonblocking))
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
    buf: Buffer,
    count: i64,
    datatype: Datatype,
    source: i32,
    tag: i32,
    comm: Comm,
    status: Out<Status>,
) -> Result<()> {
    Pattern::new(source, tag, comm)?
        .receive(Region::new(buf, count, datatype)?, Form::Blocking)
        .wait()
        .report(status)
}

pub fn irecv(
    buf: Buffer,
    count: i64,
    datatype: Datatype,
    source: i32,
    tag: i32,
    comm: Comm,
) -> Result<Request> {
    let receive =
        Pattern::new(source, tag, comm)?.receive(Region::new(buf, count, datatype)?, Form::Nonblocking);
    request::publish(Object::Comm(comm), receive)
}

pub fn recv_init(
    buf: Buffer,
    count: i64,
    datatype: Datatype,
    source: i32,
    tag: i32,
    comm: Comm,
) -> Result<Request> {
    let (pattern, room) = (Pattern::new(source, tag, comm)?, Region::new(buf, count, datatype)?);
    request::persistent(comm, move || Ok(pattern.receive(room.clone(), Form::Nonblocking)))
}

/// Each half is its memory, its peer and its tag.
fn exchange(
    send: (Region, i32, i32),
    receive: (Region, i32, i32),
    comm: Comm,
    form: Form,
) -> Result<Underway> {
    let pattern = Pattern::new(receive.1, receive.2, comm)?;
    let sent = Outgoing::new(send.0, send.1, send.2, comm, SendMode::Standard)?.begin(form)?;
    Ok(pattern.receive(receive.0, form).along_with(sent))
}

#[rustfmt::skip]
pub fn sendrecv(
    sendbuf: Buffer, sendcount: i64, sendtype: Datatype, dest: i32, sendtag: i32,
    recvbuf: Buffer, recvcount: i64, recvtype: Datatype, source: i32, recvtag: i32,
    comm: Comm, status: Out<Status>,
) -> Result<()> {
    let (data, room) = (Region::new(sendbuf, sendcount, sendtype)?, Region::new(recvbuf, recvcount, recvtype)?);
    exchange((data, dest, sendtag), (room, source, recvtag), comm, Form::Blocking)?.wait().report(status)
}

#[rustfmt::skip]
pub fn isendrecv(
    sendbuf: Buffer, sendcount: i64, sendtype: Datatype, dest: i32, sendtag: i32,
    recvbuf: Buffer, recvcount: i64, recvtype: Datatype, source: i32, recvtag: i32,
    comm: Comm,
) -> Result<Request> {
    let (data, room) = (Region::new(sendbuf, sendcount, sendtype)?, Region::new(recvbuf, recvcount, recvtype)?);
    let both = exchange((data, dest, sendtag), (room, source, recvtag), comm, Form::Nonblocking)?;
    request::publish(Object::Comm(comm), both)
}

#[rustfmt::skip]
pub fn sendrecv_replace(
    buf: Buffer, count: i64, datatype: Datatype, dest: i32, sendtag: i32, source: i32, recvtag: i32,
    comm: Comm, status: Out<Status>,
) -> Result<()> {
    sendrecv(buf, count, datatype, dest, sendtag, buf, count, datatype, source, recvtag, comm, status)
}

#[rustfmt::skip]
pub fn isendrecv_replace(
    buf: Buffer, count: i64, datatype: Datatype, dest: i32, sendtag: i32, source: i32, recvtag: i32, comm: Comm,
) -> Result<Request> {
    isendrecv(buf, count, datatype, dest, sendtag, buf, count, datatype, source, recvtag, comm)
}

fn look(source: i32, tag: i32, comm: Comm, blocks: bool, status: Out<Status>) -> Result<bool> {
    let pattern = Pattern::new(source, tag, comm)?;
    if pattern.is_from_nobody {
        status.set(FROM_NOBODY);
        return Ok(true);
    }
    let found = link::probe(pattern.comm.link, pattern.peer, pattern.tag, blocks);
    progress::deliver_freed();
    Ok(found.map(|envelope| status.set(message::status_of(envelope))).is_some())
}

pub fn probe(source: i32, tag: i32, comm: Comm, status: Out<Status>) -> Result<()> {
    look(source, tag, comm, true, status).map(drop)
}

pub fn iprobe(source: i32, tag: i32, comm: Comm, status: Out<Status>) -> Result<bool> {
    look(source, tag, comm, false, status)
}

/// `MPI_MESSAGE_NULL` if there is none.
fn claim(source: i32, tag: i32, comm: Comm, blocks: bool, status: Out<Status>) -> Result<Message> {
    let pattern = Pattern::new(source, tag, comm)?;
    if pattern.is_from_nobody {
        status.set(FROM_NOBODY);
        return Ok(Message::NO_PROC);
    }
    let found = link::matched_probe(pattern.comm.link, pattern.peer, pattern.tag, blocks);
    progress::deliver_freed();
    let Some((envelope, receive)) = found else { return Ok(Message::NULL) };
    status.set(message::status_of(envelope));
    MESSAGES.insert((receive, comm)).map(Message)
}

pub fn mprobe(source: i32, tag: i32, comm: Comm, status: Out<Status>) -> Result<Message> {
    claim(source, tag, comm, true, status)
}

pub fn improbe(source: i32, tag: i32, comm: Comm, status: Out<Status>) -> Result<(bool, Message)> {
    claim(source, tag, comm, false, status).map(|message| (message != Message::NULL, message))
}

fn receive_claimed(room: Region, message: &mut Message) -> Result<(Object, Underway)> {
    let (comm, receive) = match *message {
        Message::NO_PROC => (Comm::SELF, Underway::done(FROM_NOBODY)),
        _ => MESSAGES
            .remove(message.0)
            .map(|(receive, comm)| (comm, Underway::new(receive, Ending::Receive(room))))?,
    };
    *message = Message::NULL;
    Ok((Object::Comm(comm), receive))
}

pub fn mrecv(
    buf: Buffer,
    count: i64,
    datatype: Datatype,
    message: &mut Message,
    status: Out<Status>,
) -> Result<()> {
    let (owner, receive) = receive_claimed(Region::new(buf, count, datatype)?, message)?;
    receive.wait().report(status).map_err(|error| error.on(owner))
}

pub fn imrecv(buf: Buffer, count: i64, datatype: Datatype, message: &mut Message) -> Result<Request> {
    let (owner, receive) = receive_claimed(Region::new(buf, count, datatype)?, message)?;
    request::publish(owner, receive)
}
