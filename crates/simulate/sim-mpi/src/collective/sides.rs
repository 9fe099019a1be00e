//! What a collective sends or receives, as the program describes it.

use rankscope_mpi_types::*;

use crate::check;
use crate::datatype;
use crate::datatype::layout::product;
use crate::datatype::region::TypedBuffer;

/// Nothing is read or checked until it is asked for, as MPI ignores many of these arguments.
#[derive(Clone, Copy)]
pub enum CollectiveSide<'call> {
    /// A buffer, and the count and datatype of each block.
    Equal(UserBuffer, i64, Datatype),
    /// With counts, and displacements in items.
    Varied(UserBuffer, Array<'call, i64>, Array<'call, i64>, Datatype),
    /// With counts, displacements in bytes, and datatypes.
    Typed(UserBuffer, Array<'call, i64>, Array<'call, i64>, Array<'call, Datatype>),
}

impl CollectiveSide<'_> {
    pub fn is_in_place(self) -> bool {
        let (Self::Equal(buffer, ..) | Self::Varied(buffer, ..) | Self::Typed(buffer, ..)) = self;
        buffer.is_in_place()
    }

    /// All of `blocks` equal blocks, or `None` if they may differ.
    pub fn whole(self, blocks: u32) -> Result<Option<TypedBuffer>> {
        let Self::Equal(buffer, count, datatype) = self else { return Ok(None) };
        check::count(count)?;
        TypedBuffer::new(buffer, product(count, blocks.into())?, datatype).map(Some)
    }

    pub fn block(self, index: usize) -> Result<TypedBuffer> {
        let (buffer, count, displacement, datatype) = match self {
            Self::Equal(buffer, count, datatype) => (buffer, count, product(count, index as i64)?, datatype),
            Self::Varied(buffer, counts, displacements, datatype) => {
                (buffer, counts.get(index)?, displacements.get(index)?, datatype)
            }
            Self::Typed(buffer, counts, displacements, datatypes) => {
                let layout = datatype::committed(datatypes.get(index)?)?;
                return TypedBuffer::at(buffer, displacements.get(index)?, counts.get(index)?, layout);
            }
        };
        let layout = datatype::committed(datatype)?;
        TypedBuffer::at(buffer, product(displacement, layout.extent())?, count, layout)
    }

    /// `None` if the block is empty. Programs leave the other arguments of such a block unset.
    pub fn filled_block(self, index: usize) -> Result<Option<TypedBuffer>> {
        if let Self::Varied(_, counts, ..) | Self::Typed(_, counts, ..) = self
            && counts.get(index)? == 0
        {
            return Ok(None);
        }
        self.block(index).map(|block| (block.len() > 0).then_some(block))
    }
}
