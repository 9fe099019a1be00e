//! Reading and writing files.

use rankscope_link::Form;
use rankscope_mpi_types::*;

use crate::datatype::region::Region;
use crate::file::Direction::{self, Read, Write};
use crate::file::{self, Start};
use crate::request;
use crate::table::lock;

fn alone(handle: File, direction: Direction, start: Start, data: Region, status: Out<Status>) -> Result<()> {
    file::get(handle)?.access(direction, start, &data, Form::Blocking)?.wait().report(status)
}

/// The members leave together, as they do when a real library gathers their data.
fn together(
    handle: File,
    direction: Direction,
    start: Start,
    data: Region,
    status: Out<Status>,
) -> Result<()> {
    let result = alone(handle, direction, start, data, status);
    file::get(handle)?.barrier();
    result
}

fn nonblocking(handle: File, direction: Direction, start: Start, data: Region) -> Result<Request> {
    request::publish(
        Object::File(handle),
        file::get(handle)?.access(direction, start, &data, Form::Nonblocking)?,
    )
}

fn begin_split(handle: File, direction: Direction, start: Start, data: Region) -> Result<()> {
    let file = file::get(handle)?;
    ensure!(lock(&file.state).split.is_none(), ERR_IO, "a split collective is under way");
    let outcome = file.access(direction, start, &data, Form::Blocking)?.wait();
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
            handle: File, $($offset: i64,)? buf: Buffer, count: i64, datatype: Datatype, $($status: Out<Status>)?
        ) -> Result<$output> {
            $how(handle, $direction, $start, Region::new(buf, count, datatype)?, $($status)?)
        }
    )*};
}

accesses! {
    pub fn file_read(; status) -> () = alone(Read, Start::OwnPointer);
    pub fn file_read_all(; status) -> () = together(Read, Start::OwnPointer);
    pub fn file_read_all_begin(;) -> () = begin_split(Read, Start::OwnPointer);
    pub fn file_iread(;) -> Request = nonblocking(Read, Start::OwnPointer);
    pub fn file_iread_all(;) -> Request = nonblocking(Read, Start::OwnPointer);
    pub fn file_read_at(offset; status) -> () = alone(Read, Start::Offset(offset));
    pub fn file_read_at_all(offset; status) -> () = together(Read, Start::Offset(offset));
    pub fn file_read_at_all_begin(offset;) -> () = begin_split(Read, Start::Offset(offset));
    pub fn file_iread_at(offset;) -> Request = nonblocking(Read, Start::Offset(offset));
    pub fn file_iread_at_all(offset;) -> Request = nonblocking(Read, Start::Offset(offset));
    pub fn file_read_shared(; status) -> () = alone(Read, Start::SharedPointer);
    pub fn file_iread_shared(;) -> Request = nonblocking(Read, Start::SharedPointer);
    pub fn file_read_ordered(; status) -> () = together(Read, Start::InOrder);
    pub fn file_read_ordered_begin(;) -> () = begin_split(Read, Start::InOrder);

    pub fn file_write(; status) -> () = alone(Write, Start::OwnPointer);
    pub fn file_write_all(; status) -> () = together(Write, Start::OwnPointer);
    pub fn file_write_all_begin(;) -> () = begin_split(Write, Start::OwnPointer);
    pub fn file_iwrite(;) -> Request = nonblocking(Write, Start::OwnPointer);
    pub fn file_iwrite_all(;) -> Request = nonblocking(Write, Start::OwnPointer);
    pub fn file_write_at(offset; status) -> () = alone(Write, Start::Offset(offset));
    pub fn file_write_at_all(offset; status) -> () = together(Write, Start::Offset(offset));
    pub fn file_write_at_all_begin(offset;) -> () = begin_split(Write, Start::Offset(offset));
    pub fn file_iwrite_at(offset;) -> Request = nonblocking(Write, Start::Offset(offset));
    pub fn file_iwrite_at_all(offset;) -> Request = nonblocking(Write, Start::Offset(offset));
    pub fn file_write_shared(; status) -> () = alone(Write, Start::SharedPointer);
    pub fn file_iwrite_shared(;) -> Request = nonblocking(Write, Start::SharedPointer);
    pub fn file_write_ordered(; status) -> () = together(Write, Start::InOrder);
    pub fn file_write_ordered_begin(;) -> () = begin_split(Write, Start::InOrder);
}

pub fn file_read_all_end(handle: File, _: Buffer, status: Out<Status>) -> Result<()> {
    end_split(handle, status)
}

pub fn file_read_at_all_end(handle: File, _: Buffer, status: Out<Status>) -> Result<()> {
    end_split(handle, status)
}

pub fn file_read_ordered_end(handle: File, _: Buffer, status: Out<Status>) -> Result<()> {
    end_split(handle, status)
}

pub fn file_write_all_end(handle: File, _: Buffer, status: Out<Status>) -> Result<()> {
    end_split(handle, status)
}

pub fn file_write_at_all_end(handle: File, _: Buffer, status: Out<Status>) -> Result<()> {
    end_split(handle, status)
}

pub fn file_write_ordered_end(handle: File, _: Buffer, status: Out<Status>) -> Result<()> {
    end_split(handle, status)
}
