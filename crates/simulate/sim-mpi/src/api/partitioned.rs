//! Partitioned communication. All partitions of one start travel as one message.

use std::sync::Arc;

use rankscope_mpi_types::*;
use rankscope_sim_client::{self as client, SendMode};

use crate::datatype::layout::product;
use crate::datatype::region::TypedBuffer;
use crate::hints::InfoObject;
use crate::message::{FROM_NOBODY, OutgoingMessage, ReceiveSelector};
use crate::request::active::{ActiveOperation, CompletionWork};
use crate::request::{self, RequestActivity, RequestKind, WaitMode};
use crate::{check, communicator};

fn whole(
    buf: UserBuffer,
    partitions: i32,
    count: i64,
    datatype: Datatype,
    info: Info,
) -> Result<TypedBuffer> {
    InfoObject::given(info)?;
    check::natural(partitions, "the number of partitions")?;
    check::count(count)?;
    TypedBuffer::new(buf, product(count, partitions.into())?, datatype)
}

#[rustfmt::skip]
pub fn psend_init(
    buf: UserBuffer, partitions: i32, count: i64, datatype: Datatype, dest: i32, tag: i32, comm: Comm, info: Info,
) -> Result<Request> {
    let send = OutgoingMessage::new(whole(buf, partitions, count, datatype, info)?, dest, tag, comm, SendMode::Partitioned)?;
    let pairing = communicator::get(comm)?.next_pairing(true, dest, tag);
    let (start, is_ready) = (Arc::new(move || Ok(send.begin_partitioned(pairing))), vec![false; partitions as usize]);
    request::publish_inactive(comm, RequestKind::PartitionedSend { start, is_ready, missing: 0 })
}

#[rustfmt::skip]
pub fn precv_init(
    buf: UserBuffer, partitions: i32, count: i64, datatype: Datatype, source: i32, tag: i32, comm: Comm, info: Info,
) -> Result<Request> {
    let (pattern, room) = (ReceiveSelector::new(source, tag, comm)?, whole(buf, partitions, count, datatype, info)?);
    ensure!(source != ANY_SOURCE, ERR_RANK, "a partitioned receive cannot have a wildcard");
    ensure!(tag != ANY_TAG, ERR_TAG, "a partitioned receive cannot have a wildcard");
    let pairing = pattern.comm.next_pairing(false, source, tag);
    let start = Arc::new(move || {
        let receive = pattern.peer.map(|peer| client::receive_partitioned(pattern.comm.link, peer, tag, pairing));
        Ok(receive.map_or(ActiveOperation::done(FROM_NOBODY), |receive| ActiveOperation::new(receive, CompletionWork::Receive(room.clone()))))
    });
    request::publish_inactive(comm, RequestKind::PartitionedReceive { start, partitions: partitions as usize })
}

fn mark_ready(partitions: impl IntoIterator<Item = i32>, request: Request) -> Result<()> {
    let start = request::with(request, |entry| {
        let RequestKind::PartitionedSend { start, is_ready, missing } = &mut entry.kind else {
            return refuse!(ERR_REQUEST, "it is not a partitioned send");
        };
        ensure!(
            !matches!(entry.state, RequestActivity::Inactive),
            ERR_REQUEST,
            "the request has not been started"
        );
        let was_missing = *missing > 0;
        for partition in partitions {
            match is_ready.get_mut(partition as usize) {
                Some(is_ready @ false) => (*is_ready, *missing) = (true, *missing - 1),
                _ => return refuse!(ERR_ARG, "partition {partition} does not exist, or is ready already"),
            }
        }
        Ok((was_missing && *missing == 0).then(|| start.clone()))
    })?;
    start.map_or(Ok(()), |start| request::activate(request, &start))
}

pub fn pready(partition: i32, request: Request) -> Result<()> {
    mark_ready([partition], request)
}

pub fn pready_range(low: i32, high: i32, request: Request) -> Result<()> {
    mark_ready(low..=high, request)
}

pub fn pready_list(length: i32, partitions: Array<i32>, request: Request) -> Result<()> {
    mark_ready(partitions.read(check::count(length)?)?, request)
}

pub fn parrived(mut request: Request, partition: i32) -> Result<bool> {
    if request == Request::NULL {
        return Ok(true);
    }
    request::with(request, |entry| match entry.kind {
        RequestKind::PartitionedReceive { partitions, .. } if (partition as usize) < partitions => Ok(()),
        RequestKind::PartitionedReceive { .. } => refuse!(ERR_ARG, "there is no partition {partition}"),
        _ => refuse!(ERR_REQUEST, "it is not a partitioned receive"),
    })?;
    if !request::await_all(&[request], WaitMode::Test)? {
        return Ok(false);
    }
    request::inspect(&mut request)?.result.map(|()| true)
}
