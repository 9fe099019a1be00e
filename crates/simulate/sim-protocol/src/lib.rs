//! What a simulated rank and the simulator agree on: the memory that they share, and the commands and notices that
//! pass through it.

pub mod contribution_list;
mod handover;
pub mod heap;
pub mod memory;
pub mod protocol;
mod sync;
mod words;
