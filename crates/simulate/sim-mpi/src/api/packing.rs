//! Packing into the program's own buffers.

use rankscope_mpi_types::*;

use crate::datatype::layout::product;
use crate::datatype::region::TypedBuffer;
use crate::datatype::{self, external};
use crate::{check, communicator};

/// The next `len` bytes of a packed buffer, which `position` moves past.
fn next(buffer: UserBuffer, size: i64, position: &mut i64, len: usize) -> Result<TypedBuffer> {
    let (size, start) = (check::natural(size, "the size")?, check::natural(*position, "the position")?);
    ensure!(start + len <= size, ERR_TRUNCATE, "{len} bytes at {start} exceed the buffer's {size}");
    let region = TypedBuffer::bytes(buffer, *position, len as i64)?;
    *position += len as i64;
    Ok(region)
}

fn check_representation(name: &str) -> Result<()> {
    ensure!(name.eq_ignore_ascii_case(external::NAME), ERR_UNSUPPORTED_DATAREP, "{name:?} is not external32");
    Ok(())
}

pub fn pack(
    input: UserBuffer,
    count: i64,
    datatype: Datatype,
    packed: UserBuffer,
    size: i64,
    position: &mut i64,
    comm: Comm,
) -> Result<()> {
    communicator::get(comm)?;
    let data = TypedBuffer::new(input, count, datatype)?;
    let room = next(packed, size, position, data.len())?;
    room.fill_with(|bytes| {
        data.pack_into(bytes);
        Ok(bytes.len())
    })
    .map(drop)
}

pub fn unpack(
    packed: UserBuffer,
    size: i64,
    position: &mut i64,
    output: UserBuffer,
    count: i64,
    datatype: Datatype,
    comm: Comm,
) -> Result<()> {
    communicator::get(comm)?;
    let room = TypedBuffer::new(output, count, datatype)?;
    next(packed, size, position, room.len())?.read_with(|bytes| room.unpack(bytes))
}

pub fn pack_size(count: i64, datatype: Datatype, comm: Comm) -> Result<i64> {
    communicator::get(comm)?;
    product(check::count(count)? as i64, datatype::get(datatype)?.layout.size)
}

#[rustfmt::skip]
pub fn pack_external(
    representation: &str, input: UserBuffer, count: i64, datatype: Datatype, packed: UserBuffer, size: i64, position: &mut i64,
) -> Result<()> {
    check_representation(representation)?;
    let data = TypedBuffer::new(input, count, datatype)?;
    next(packed, size, position, external::size(&data))?.unpack(&external::encode(&data))
}

#[rustfmt::skip]
pub fn unpack_external(
    representation: &str, packed: UserBuffer, size: i64, position: &mut i64, output: UserBuffer, count: i64, datatype: Datatype,
) -> Result<()> {
    check_representation(representation)?;
    let room = TypedBuffer::new(output, count, datatype)?;
    external::decode(&next(packed, size, position, external::size(&room))?.to_vec(), &room).map(drop)
}

pub fn pack_external_size(representation: &str, count: i64, datatype: Datatype) -> Result<i64> {
    check_representation(representation)?;
    product(check::count(count)? as i64, datatype::get(datatype)?.layout.external_size)
}
