//! One-sided transfers.

use rankscope_link::{Form, RmaKind};
use rankscope_mpi_types::*;

use crate::datatype::basic::{Basic, Class, Number};
use crate::datatype::region::Region;
use crate::window::{self, Target, Transfer};
use crate::{datatype, operation, request};

fn writing(kind: RmaKind, op: Op, data: Region, target: Target) -> Result<Transfer> {
    ensure!(operation::is_predefined(op) && op != Op::NO_OP, ERR_OP, "the operation cannot accumulate");
    Ok(Transfer { kind, op, operand: Some(data), comparand: None, result: None, target })
}

/// With `MPI_NO_OP` the operand's arguments are ignored.
fn fetching(
    kind: RmaKind,
    op: Op,
    operand: impl FnOnce() -> Result<Region>,
    room: Region,
    target: Target,
) -> Result<Transfer> {
    ensure!(operation::is_predefined(op), ERR_OP, "the operation is not a predefined one");
    let operand = (op != Op::NO_OP).then(operand).transpose()?;
    Ok(Transfer { kind, op, operand, comparand: None, result: Some(room), target })
}

fn reading(room: Region, target: Target) -> Result<Transfer> {
    Ok(Transfer {
        kind: RmaKind::Get,
        op: Op::NO_OP,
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
            window::get(win)?.transfer($transfer?, Form::Blocking).map(drop)
        }

        pub fn $requesting($($param: $type,)* win: Win) -> Result<Request> {
            request::publish(Object::Win(win), window::get(win)?.transfer($transfer?, Form::Nonblocking)?)
        }
    )*};
}

transfers! {
    pub fn put(..);
    pub fn rput(..);
    (buf: Buffer, count: i64, datatype: Datatype, rank: i32, disp: i64, target_count: i64, target_type: Datatype) =>
        writing(RmaKind::Put, Op::REPLACE, Region::new(buf, count, datatype)?,
            Target(rank, disp, target_count, target_type));

    pub fn get(..);
    pub fn rget(..);
    (buf: Buffer, count: i64, datatype: Datatype, rank: i32, disp: i64, target_count: i64, target_type: Datatype) =>
        reading(Region::new(buf, count, datatype)?, Target(rank, disp, target_count, target_type));

    pub fn accumulate(..);
    pub fn raccumulate(..);
    (buf: Buffer, count: i64, datatype: Datatype,
     rank: i32, disp: i64, target_count: i64, target_type: Datatype, op: Op) =>
        writing(RmaKind::Accumulate, op, Region::new(buf, count, datatype)?,
            Target(rank, disp, target_count, target_type));

    pub fn get_accumulate(..);
    pub fn rget_accumulate(..);
    (buf: Buffer, count: i64, datatype: Datatype, result: Buffer, result_count: i64, result_type: Datatype,
     rank: i32, disp: i64, target_count: i64, target_type: Datatype, op: Op) =>
        fetching(RmaKind::GetAccumulate, op, || Region::new(buf, count, datatype),
            Region::new(result, result_count, result_type)?, Target(rank, disp, target_count, target_type));
}

fn element(buf: Buffer, datatype: Datatype) -> Result<Region> {
    ensure!(
        datatype::get(datatype)?.permanent.get().is_some(),
        ERR_TYPE,
        "the datatype is not a predefined one"
    );
    Region::new(buf, 1, datatype)
}

pub fn fetch_and_op(
    buf: Buffer,
    result: Buffer,
    datatype: Datatype,
    rank: i32,
    disp: i64,
    op: Op,
    win: Win,
) -> Result<()> {
    let (window, target) = (window::get(win)?, Target(rank, disp, 1, datatype));
    let transfer =
        fetching(RmaKind::FetchAndOp, op, || element(buf, datatype), element(result, datatype)?, target)?;
    window.transfer(transfer, Form::Blocking).map(drop)
}

pub fn compare_and_swap(
    buf: Buffer,
    compare: Buffer,
    result: Buffer,
    datatype: Datatype,
    rank: i32,
    disp: i64,
    win: Win,
) -> Result<()> {
    let (window, target) = (window::get(win)?, Target(rank, disp, 1, datatype));
    let [operand, comparand, result] = [buf, compare, result].map(|buf| element(buf, datatype).map(Some));
    let is_integer = |basic: &Basic| {
        matches!(basic.class, Class::Scalar(Number::Signed | Number::Unsigned | Number::Logical))
    };
    ensure!(
        !RealMpi::Mpich.is_current() || datatype::get(datatype)?.layout.uniform.is_some_and(is_integer),
        ERR_TYPE,
        "MPICH compares and swaps only integers, logicals and bytes"
    );
    let kind = RmaKind::CompareAndSwap;
    let transfer =
        Transfer { kind, op: Op::NULL, operand: operand?, comparand: comparand?, result: result?, target };
    window.transfer(transfer, Form::Blocking).map(drop)
}
