//! The payload of a timeline block.
//!
//! A block can be read alone. It opens with the id of the latest request, and then holds events. An
//! event is one or more *entries* and two times. An entry is a site and one op; the first use in a block
//! spells it out, and later ones refer to it by its distance from the previous entry, which in a loop
//! is nearly always one. Requests count back from the latest, so that they repeat too.

mod decoder;
mod encoder;
mod entry;

pub(crate) use decoder::{Decoder, Translation};
pub use encoder::Encoder;

/// Writers seal a block after the event that takes it past this length.
pub const BLOCK_TARGET: usize = 32 << 10;
