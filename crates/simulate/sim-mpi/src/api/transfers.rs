//! One-sided transfers.

use rankscope_mpi_types::*;
use rankscope_sim_client::{OperationForm, RmaKind};

use crate::datatype::basic::{BasicType, NumberFormat, TypeClass};
use crate::datatype::region::TypedBuffer;
use crate::window::{self, RmaTransfer, TargetBuffer};
use crate::{datatype, operation, request};

fn writing(kind: RmaKind, op: OpHandle, data: TypedBuffer, target: TargetBuffer) -> Result<RmaTransfer> {
    ensure!(operation::is_predefined(op) && op != OpHandle::NO_OP, ERR_OP, "the operation cannot accumulate");
    Ok(RmaTransfer { kind, op, operand: Some(data), comparand: None, result: None, target })
}

/// With `MPI_NO_OP` the operand's arguments are ignored.
fn fetching(
    kind: RmaKind,
    op: OpHandle,
    operand: impl FnOnce() -> Result<TypedBuffer>,
    room: TypedBuffer,
    target: TargetBuffer,
) -> Result<RmaTransfer> {
    ensure!(operation::is_predefined(op), ERR_OP, "the operation is not a predefined one");
    let operand = (op != OpHandle::NO_OP).then(operand).transpose()?;
    Ok(RmaTransfer { kind, op, operand, comparand: None, result: Some(room), target })
}

fn reading(room: TypedBuffer, target: TargetBuffer) -> Result<RmaTransfer> {
    Ok(RmaTransfer {
        kind: RmaKind::Get,
        op: OpHandle::NO_OP,
        operand: None,
        comparand: None,
        result: Some(room),
        target,
    })
}

/// Each entry has the names without and with a request, the parameters before the window, and the transfer.
macro_rules! transfers {
    ($(
        pub fn $plain:ident(..);
        pub fn $requesting:ident(..);
        ($($param:ident: $type:ty),*) => $transfer:expr;
    )*) => {$(
        pub fn $plain($($param: $type,)* win: Win) -> Result<()> {
            window::get(win)?.transfer($transfer?, OperationForm::Blocking).map(drop)
        }

        pub fn $requesting($($param: $type,)* win: Win) -> Result<Request> {
            request::publish(ObjectHandle::Win(win), window::get(win)?.transfer($transfer?, OperationForm::Nonblocking)?)
        }
    )*};
}

transfers! {
    pub fn put(..);
    pub fn rput(..);
    (buf: UserBuffer, count: i64, datatype: Datatype, rank: i32, disp: i64, target_count: i64, target_type: Datatype) =>
        writing(RmaKind::Put, OpHandle::REPLACE, TypedBuffer::new(buf, count, datatype)?,
            TargetBuffer(rank, disp, target_count, target_type));

    pub fn get(..);
    pub fn rget(..);
    (buf: UserBuffer, count: i64, datatype: Datatype, rank: i32, disp: i64, target_count: i64, target_type: Datatype) =>
        reading(TypedBuffer::new(buf, count, datatype)?, TargetBuffer(rank, disp, target_count, target_type));

    pub fn accumulate(..);
    pub fn raccumulate(..);
    (buf: UserBuffer, count: i64, datatype: Datatype,
     rank: i32, disp: i64, target_count: i64, target_type: Datatype, op: OpHandle) =>
        writing(RmaKind::Accumulate, op, TypedBuffer::new(buf, count, datatype)?,
            TargetBuffer(rank, disp, target_count, target_type));

    pub fn get_accumulate(..);
    pub fn rget_accumulate(..);
    (buf: UserBuffer, count: i64, datatype: Datatype, result: UserBuffer, result_count: i64, result_type: Datatype,
     rank: i32, disp: i64, target_count: i64, target_type: Datatype, op: OpHandle) =>
        fetching(RmaKind::GetAccumulate, op, || TypedBuffer::new(buf, count, datatype),
            TypedBuffer::new(result, result_count, result_type)?, TargetBuffer(rank, disp, target_count, target_type));
}

fn element(buf: UserBuffer, datatype: Datatype) -> Result<TypedBuffer> {
    ensure!(
        datatype::get(datatype)?.permanent.get().is_some(),
        ERR_TYPE,
        "the datatype is not a predefined one"
    );
    TypedBuffer::new(buf, 1, datatype)
}

pub fn fetch_and_op(
    buf: UserBuffer,
    result: UserBuffer,
    datatype: Datatype,
    rank: i32,
    disp: i64,
    op: OpHandle,
    win: Win,
) -> Result<()> {
    let (window, target) = (window::get(win)?, TargetBuffer(rank, disp, 1, datatype));
    let transfer =
        fetching(RmaKind::FetchAndOp, op, || element(buf, datatype), element(result, datatype)?, target)?;
    window.transfer(transfer, OperationForm::Blocking).map(drop)
}

pub fn compare_and_swap(
    buf: UserBuffer,
    compare: UserBuffer,
    result: UserBuffer,
    datatype: Datatype,
    rank: i32,
    disp: i64,
    win: Win,
) -> Result<()> {
    let (window, target) = (window::get(win)?, TargetBuffer(rank, disp, 1, datatype));
    let [operand, comparand, result] = [buf, compare, result].map(|buf| element(buf, datatype).map(Some));
    let is_integer = |basic: &BasicType| {
        matches!(
            basic.class,
            TypeClass::Scalar(NumberFormat::Signed | NumberFormat::Unsigned | NumberFormat::Logical)
        )
    };
    ensure!(
        !RealMpi::Mpich.is_current() || datatype::get(datatype)?.layout.uniform.is_some_and(is_integer),
        ERR_TYPE,
        "MPICH compares and swaps only integers, logicals and bytes"
    );
    let kind = RmaKind::CompareAndSwap;
    let transfer = RmaTransfer {
        kind,
        op: OpHandle::NULL,
        operand: operand?,
        comparand: comparand?,
        result: result?,
        target,
    };
    window.transfer(transfer, OperationForm::Blocking).map(drop)
}
