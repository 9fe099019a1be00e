//! Reading and writing files.

use rankscope_mpi_types::*;
use rankscope_sim_client::OperationForm;

use crate::datatype::region::TypedBuffer;
use crate::file::AccessDirection::{self, Read, Write};
use crate::file::{self, AccessStart};
use crate::request;
use crate::table::lock;

fn alone(
    handle: File,
    direction: AccessDirection,
    start: AccessStart,
    data: TypedBuffer,
    status: Out<Status>,
) -> Result<()> {
    file::get(handle)?.access(direction, start, &data, OperationForm::Blocking)?.wait().report(status)
}

/// The members leave together, as they do when a real library gathers their data.
fn together(
    handle: File,
    direction: AccessDirection,
    start: AccessStart,
    data: TypedBuffer,
    status: Out<Status>,
) -> Result<()> {
    let result = alone(handle, direction, start, data, status);
    file::get(handle)?.barrier();
    result
}

fn nonblocking(
    handle: File,
    direction: AccessDirection,
    start: AccessStart,
    data: TypedBuffer,
) -> Result<Request> {
    request::publish(
        ObjectHandle::File(handle),
        file::get(handle)?.access(direction, start, &data, OperationForm::Nonblocking)?,
    )
}

fn begin_split(
    handle: File,
    direction: AccessDirection,
    start: AccessStart,
    data: TypedBuffer,
) -> Result<()> {
    let file = file::get(handle)?;
    ensure!(lock(&file.state).split.is_none(), ERR_IO, "a split collective is under way");
    let outcome = file.access(direction, start, &data, OperationForm::Blocking)?.wait();
    lock(&file.state).split = Some(outcome);
    Ok(())
}

fn end_split(handle: File, status: Out<Status>) -> Result<()> {
    let file = file::get(handle)?;
    let Some(outcome) = lock(&file.state).split.take() else {
        return refuse!(ERR_IO, "no split collective is under way");
    };
    file.barrier();
    outcome.report(status)
}

/// Each entry has the parameters before and after the data, and how the access is made.
macro_rules! accesses {
    ($(pub fn $name:ident($($offset:ident)?; $($status:ident)?) -> $output:ty = $how:ident($direction:ident, $start:expr);)*) => {$(
        pub fn $name(
            handle: File, $($offset: i64,)? buf: UserBuffer, count: i64, datatype: Datatype, $($status: Out<Status>)?
        ) -> Result<$output> {
            $how(handle, $direction, $start, TypedBuffer::new(buf, count, datatype)?, $($status)?)
        }
    )*};
}

accesses! {
    pub fn file_read(; status) -> () = alone(Read, AccessStart::OwnPointer);
    pub fn file_read_all(; status) -> () = together(Read, AccessStart::OwnPointer);
    pub fn file_read_all_begin(;) -> () = begin_split(Read, AccessStart::OwnPointer);
    pub fn file_iread(;) -> Request = nonblocking(Read, AccessStart::OwnPointer);
    pub fn file_iread_all(;) -> Request = nonblocking(Read, AccessStart::OwnPointer);
    pub fn file_read_at(offset; status) -> () = alone(Read, AccessStart::Offset(offset));
    pub fn file_read_at_all(offset; status) -> () = together(Read, AccessStart::Offset(offset));
    pub fn file_read_at_all_begin(offset;) -> () = begin_split(Read, AccessStart::Offset(offset));
    pub fn file_iread_at(offset;) -> Request = nonblocking(Read, AccessStart::Offset(offset));
    pub fn file_iread_at_all(offset;) -> Request = nonblocking(Read, AccessStart::Offset(offset));
    pub fn file_read_shared(; status) -> () = alone(Read, AccessStart::SharedPointer);
    pub fn file_iread_shared(;) -> Request = nonblocking(Read, AccessStart::SharedPointer);
    pub fn file_read_ordered(; status) -> () = together(Read, AccessStart::InOrder);
    pub fn file_read_ordered_begin(;) -> () = begin_split(Read, AccessStart::InOrder);

    pub fn file_write(; status) -> () = alone(Write, AccessStart::OwnPointer);
    pub fn file_write_all(; status) -> () = together(Write, AccessStart::OwnPointer);
    pub fn file_write_all_begin(;) -> () = begin_split(Write, AccessStart::OwnPointer);
    pub fn file_iwrite(;) -> Request = nonblocking(Write, AccessStart::OwnPointer);
    pub fn file_iwrite_all(;) -> Request = nonblocking(Write, AccessStart::OwnPointer);
    pub fn file_write_at(offset; status) -> () = alone(Write, AccessStart::Offset(offset));
    pub fn file_write_at_all(offset; status) -> () = together(Write, AccessStart::Offset(offset));
    pub fn file_write_at_all_begin(offset;) -> () = begin_split(Write, AccessStart::Offset(offset));
    pub fn file_iwrite_at(offset;) -> Request = nonblocking(Write, AccessStart::Offset(offset));
    pub fn file_iwrite_at_all(offset;) -> Request = nonblocking(Write, AccessStart::Offset(offset));
    pub fn file_write_shared(; status) -> () = alone(Write, AccessStart::SharedPointer);
    pub fn file_iwrite_shared(;) -> Request = nonblocking(Write, AccessStart::SharedPointer);
    pub fn file_write_ordered(; status) -> () = together(Write, AccessStart::InOrder);
    pub fn file_write_ordered_begin(;) -> () = begin_split(Write, AccessStart::InOrder);
}

pub fn file_read_all_end(handle: File, _: UserBuffer, status: Out<Status>) -> Result<()> {
    end_split(handle, status)
}

pub fn file_read_at_all_end(handle: File, _: UserBuffer, status: Out<Status>) -> Result<()> {
    end_split(handle, status)
}

pub fn file_read_ordered_end(handle: File, _: UserBuffer, status: Out<Status>) -> Result<()> {
    end_split(handle, status)
}

pub fn file_write_all_end(handle: File, _: UserBuffer, status: Out<Status>) -> Result<()> {
    end_split(handle, status)
}

pub fn file_write_at_all_end(handle: File, _: UserBuffer, status: Out<Status>) -> Result<()> {
    end_split(handle, status)
}

pub fn file_write_ordered_end(handle: File, _: UserBuffer, status: Out<Status>) -> Result<()> {
    end_split(handle, status)
}
