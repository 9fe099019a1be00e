//! What an origin asks of a target: a header, the address and length of each run of the target's memory, and data.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex};
use std::{ptr, slice};

use rankscope_mpi_types::{Datatype, OpHandle};
use rankscope_sim_client::{self as client, SharedBuffer};

use crate::datatype::basic::BasicType;
use crate::datatype::region::TypedBuffer;
use crate::operation::kernels;
use crate::table::lock;
use crate::words::{self, WORD};

const HEADER: usize = 4;

/// The address and size of each piece of memory that is attached to a dynamic window.
pub type AttachedMemory = Vec<(i64, i64)>;

/// The origin checks the range in all other windows, whose sizes it knows.
pub static DYNAMIC: LazyLock<Mutex<HashMap<client::ClientComm, AttachedMemory>>> =
    LazyLock::new(Mutex::default);

pub struct RmaOrder<'a> {
    /// `MPI_REPLACE` for a put and `MPI_NO_OP` for a get. A swap has `MPI_OP_NULL`, and after its operand the value
    /// to compare with.
    pub op: OpHandle,
    /// What a computing operation works on.
    pub element: Datatype,
    pub fetches: bool,
    pub runs: &'a [[i64; 2]],
    pub operands: &'a [&'a TypedBuffer],
}

impl RmaOrder<'_> {
    pub fn pack(&self) -> SharedBuffer {
        let header: [i64; HEADER] =
            [self.op.0.into(), self.element.0.into(), self.fetches.into(), self.runs.len() as i64];
        let mut start = (HEADER + 2 * self.runs.len()) * WORD;
        let mut order =
            SharedBuffer::new(start + self.operands.iter().map(|operand| operand.len()).sum::<usize>());
        words::write(&mut order, header.into_iter().chain(self.runs.as_flattened().iter().copied()));
        for operand in self.operands {
            operand.pack_into(&mut order[start..]);
            start += operand.len();
        }
        order
    }
}

/// The reply has the old data if that was asked for. Any other length is a refusal.
pub fn serve(window: client::ClientComm, order: &[u8]) -> SharedBuffer {
    let [op, element, fetches, count] = std::array::from_fn(|index| words::at(order, index));
    let (table, data) = order[HEADER * WORD..].split_at(2 * count as usize * WORD);
    let runs = || table.chunks_exact(2 * WORD).map(|run| (words::at(run, 0), words::at(run, 1)));
    if let Some(attached) = lock(&DYNAMIC).get(&window)
        && !runs().all(|run| is_attached(attached, run))
    {
        return SharedBuffer::new((fetches == 0).into());
    }
    let read = |mut packed: &mut [u8]| {
        for (address, len) in runs() {
            let room = packed.split_off_mut(..len as usize).expect("there is room for the runs");
            // SAFETY: the run lies in the window, whose memory the program vouches for.
            room.copy_from_slice(unsafe { slice::from_raw_parts(address as *const u8, room.len()) });
        }
    };
    let write = |mut packed: &[u8]| {
        for (address, len) in runs() {
            let run = packed.split_off(..len as usize).expect("the origin sent data for the runs");
            // SAFETY: as above.
            unsafe { ptr::copy_nonoverlapping(run.as_ptr(), address as *mut u8, run.len()) };
        }
    };
    let len = runs().map(|run| run.1 as usize).sum();
    let mut reply = SharedBuffer::default();
    if fetches != 0 {
        reply = SharedBuffer::new(len);
        read(&mut reply);
    }
    match OpHandle(op as u32) {
        OpHandle::NO_OP => {}
        OpHandle::REPLACE => write(data),
        OpHandle::NULL if *reply == data[len..] => write(data),
        OpHandle::NULL => {}
        op => {
            let kernel = BasicType::of(Datatype(element as u32)).and_then(|basic| kernels::find(op, basic));
            let mut values = vec![0; len];
            read(&mut values);
            kernel.expect("the origin has checked the operation")(data, &mut values);
            write(&values);
        }
    }
    reply
}

/// A run may cross from one piece into the next.
fn is_attached(attached: &AttachedMemory, (mut address, len): (i64, i64)) -> bool {
    let end = address + len;
    while address < end {
        let Some((base, size)) =
            attached.iter().find(|&&(base, size)| (base..base + size).contains(&address))
        else {
            return false;
        };
        address = base + size;
    }
    true
}
