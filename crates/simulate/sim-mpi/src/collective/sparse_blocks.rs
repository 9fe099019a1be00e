//! A contribution that holds blocks of any size for some of the members: their number, the key and the end of each
//! in the order of the keys, and the data. Empty blocks take no room, so a sparse exchange stays small.

use rankscope_sim_client::{CommRank, SharedBuffer};

use crate::datatype::region::TypedBuffer;
use crate::words::{self, WORD};

/// Whom a block is for. `slot` tells apart those for a neighbour that appears more than once.
pub fn key(receiver: CommRank, slot: u32) -> i64 {
    i64::from(receiver.0) << 32 | i64::from(slot)
}

/// The blocks are in the order of their keys.
pub fn pack(blocks: &[(i64, TypedBuffer)]) -> SharedBuffer {
    let mut start = (1 + 2 * blocks.len()) * WORD;
    let mut packed = SharedBuffer::new(start + blocks.iter().map(|block| block.1.len()).sum::<usize>());
    words::write(&mut packed, [blocks.len() as i64]);
    for (index, (key, block)) in blocks.iter().enumerate() {
        block.pack_into(&mut packed[start..]);
        start += block.len();
        words::write(&mut packed[(1 + 2 * index) * WORD..], [*key, start as i64]);
    }
    packed
}

pub fn find(packed: &[u8], key: i64) -> Option<&[u8]> {
    let table_end = (words::at(packed, 0) as usize).checked_mul(2 * WORD)?.checked_add(WORD)?;
    let (table, _) = packed.get(WORD..table_end)?.as_chunks::<{ 2 * WORD }>();
    let index = table.binary_search_by_key(&key, |row| words::at(row, 0)).ok()?;
    let end = |index: usize| words::at(&table[index], 1) as usize;
    packed.get(index.checked_sub(1).map_or(table_end, end)..end(index))
}
