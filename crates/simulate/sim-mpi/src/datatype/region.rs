//! The program's memory, as a buffer, a count and a datatype describe it. All packing is done here.

use std::slice;
use std::sync::Arc;

use rankscope_mpi_types::*;
use rankscope_sim_client as client;

use super::layout::{TypeLayout, product};
use crate::check;

/// Linux maps nothing below this address, so data there comes of a null pointer or a misplaced constant.
const FIRST_PAGE: usize = 4096;

/// The program vouches for the memory until the operation that it gave it to is complete, and no region is used later.
#[derive(Clone)]
pub struct TypedBuffer {
    address: usize,
    pub count: i64,
    pub layout: Arc<TypeLayout>,
}

impl TypedBuffer {
    pub fn new(buffer: UserBuffer, count: i64, datatype: Datatype) -> Result<Self> {
        check::count(count)?;
        // MPICH's programs leave out the datatype of an empty message.
        let datatype = if count == 0 && datatype == Datatype::NULL { Datatype::BYTE } else { datatype };
        Self::at(buffer, 0, count, super::committed(datatype)?)
    }

    /// `offset` bytes into the buffer.
    pub fn at(buffer: UserBuffer, offset: i64, count: i64, layout: Arc<TypeLayout>) -> Result<Self> {
        check::count(count)?;
        let is_addressable = product(count, layout.size.max(layout.extent().abs())).is_ok();
        ensure!(is_addressable, ERR_COUNT, "{count} items of this datatype exceed the address space");
        let first = (buffer.address() as usize).wrapping_add_signed(layout.true_lb as isize);
        let region =
            Self { address: (buffer.address() as usize).wrapping_add_signed(offset as isize), count, layout };
        ensure!(
            region.len() == 0 || first.max(region.pointer(region.layout.true_lb) as usize) >= FIRST_PAGE,
            ERR_BUFFER,
            "the buffer is {}",
            if buffer.is_in_place() { "MPI_IN_PLACE, which is not allowed here" } else { "null" }
        );
        Ok(region)
    }

    pub fn bytes(buffer: UserBuffer, offset: i64, len: i64) -> Result<Self> {
        Self::at(buffer, offset, len, super::committed(Datatype::BYTE)?)
    }

    /// The size of its data.
    pub fn len(&self) -> usize {
        (self.count * self.layout.size) as usize
    }

    /// What the program would pass as the buffer.
    pub fn origin(&self) -> *mut u8 {
        self.pointer(0)
    }

    fn pointer(&self, offset: i64) -> *mut u8 {
        self.address.wrapping_add_signed(offset as isize) as *mut u8
    }

    /// Where the data begins, if it is one run and not empty.
    fn run(&self) -> Option<*mut u8> {
        (self.len() > 0 && self.layout.is_run(self.count, self.layout.extent()))
            .then(|| self.pointer(self.layout.true_lb))
    }

    /// Lends its data as bytes, which are a packed copy only if it has gaps.
    pub fn read_with<R>(&self, visit: impl FnOnce(&[u8]) -> R) -> R {
        match self.run() {
            // SAFETY: the program vouches for the run.
            Some(start) => visit(unsafe { slice::from_raw_parts(start, self.len()) }),
            None => visit(&self.to_vec()),
        }
    }

    /// Lends room for its data as bytes. `fill` returns how many of them it has filled.
    pub fn fill_with(&self, fill: impl FnOnce(&mut [u8]) -> Result<usize>) -> Result<usize> {
        if let Some(start) = self.run() {
            // SAFETY: the program vouches for the run.
            return fill(unsafe { slice::from_raw_parts_mut(start, self.len()) });
        }
        let mut packed = vec![0; self.len()];
        let filled = fill(&mut packed)?;
        self.unpack(&packed[..filled]).map(|()| filled)
    }

    /// Refuses data to send that is the very room for the result, as MPICH does. Open MPI lets it pass.
    pub fn check_apart_from(&self, room: &Self) -> Result<()> {
        let is_same = self.run().is_some() && self.address == room.address && self.address != 0;
        ensure!(
            !(is_same
                && room.len() > 0
                && Arc::ptr_eq(&self.layout, &room.layout)
                && RealMpi::Mpich.is_current()),
            ERR_BUFFER,
            "the input and output buffers are the same, which MPICH refuses"
        );
        Ok(())
    }

    pub fn pack(&self) -> client::SharedBuffer {
        if let Some(start) = self.run() {
            // SAFETY: the program vouches for the run.
            return client::SharedBuffer::copy_of(unsafe { slice::from_raw_parts(start, self.len()) });
        }
        let mut packed = client::SharedBuffer::new(self.len());
        self.pack_into(&mut packed);
        packed
    }

    pub fn to_vec(&self) -> Vec<u8> {
        let mut packed = vec![0; self.len()];
        self.pack_into(&mut packed);
        packed
    }

    /// Fills the first [`Self::len`] bytes.
    pub fn pack_into(&self, packed: &mut [u8]) {
        let mut done = 0;
        self.layout.runs(self.count, &mut |offset, len| {
            // SAFETY: the program vouches for the run.
            client::copy(
                unsafe { slice::from_raw_parts(self.pointer(offset), len) },
                &mut packed[done..done + len],
            );
            done += len;
        });
    }

    /// Stores as much of a message as fits, and fails if that is not all.
    pub fn receive(&self, message: &client::SharedBuffer) -> Result<()> {
        let Some(start) = self.run() else {
            self.unpack(message)?;
            // MPICH notices this much of a wrong type signature, and only where it has to unpack.
            let is_whole =
                || self.layout.convert(message.len() as i64, |of| of.size, |of| of.elements).is_some();
            ensure!(
                message.len() == self.len() || !RealMpi::Mpich.is_current() || is_whole(),
                ERR_TYPE,
                "the message ends inside an element of the datatype"
            );
            return Ok(());
        };
        // SAFETY: the program vouches for the run.
        message.copy_to(unsafe { slice::from_raw_parts_mut(start, self.len()) });
        check_room(message.len(), self.len())
    }

    /// Stores as much as fits, and fails if that is not all.
    pub fn unpack(&self, packed: &[u8]) -> Result<()> {
        self.unpack_items(0, self.count, packed)
    }

    /// As [`Self::unpack`], into `count` items from item `first` on.
    #[inline]
    pub fn unpack_items(&self, first: i64, count: i64, packed: &[u8]) -> Result<()> {
        assert!(first >= 0 && count >= 0 && first + count <= self.count, "the items lie in the region");
        let layout = &*self.layout;
        let (start, room, mut rest) = (first * layout.extent(), (count * layout.size) as usize, packed);
        let filled =
            if packed.len() < room { packed.len().div_ceil(layout.size as usize) as i64 } else { count };
        layout.runs(filled, &mut |offset, len| {
            let (run, later) = rest.split_at(len.min(rest.len()));
            // SAFETY: the program vouches for the run.
            client::copy(run, unsafe { slice::from_raw_parts_mut(self.pointer(start + offset), run.len()) });
            rest = later;
        });
        check_room(packed.len(), room)
    }
}

fn check_room(len: usize, room: usize) -> Result<()> {
    ensure!(len <= room, ERR_TRUNCATE, "{len} bytes came for a buffer of {room}");
    Ok(())
}

/// A region in memory of our own, for showing packed data to a user's operation.
pub struct ScratchBuffer {
    pub region: TypedBuffer,
    _memory: Vec<u128>,
}

impl ScratchBuffer {
    pub fn holding(packed: &[u8], count: i64, layout: &Arc<TypeLayout>) -> Self {
        let reach = (count - 1) * layout.extent();
        // Whole words keep the alignment that the data has in the program's own buffers.
        let low = (layout.true_lb.min(layout.lb) + reach.min(0)) & !15;
        let high = layout.true_ub.max(layout.ub) + reach.max(0);
        let mut memory = vec![0u128; (high - low) as usize / 16 + 1];
        let address = (memory.as_mut_ptr() as usize).wrapping_sub(low as usize);
        let region = TypedBuffer { address, count, layout: layout.clone() };
        region.unpack(packed).expect("the count is that of the data");
        Self { region, _memory: memory }
    }
}
