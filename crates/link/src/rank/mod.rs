//! The rank's side.

mod buffer;
mod calls;
pub mod clock;
mod collectives;
mod comms;
pub mod folding;
mod messages;
mod meter;
mod nursery;
mod one_sided;
pub mod process;
pub mod regions;
mod requests;
mod shared;
mod sites;
mod threads;
pub mod timers;
mod turn;
mod watching;

pub use buffer::{Buffer, copy};
pub use calls::{Call, Identity, abort, enter, enter_hidden, finalize, identity, init, is_in_call};
pub use clock::{give_way, poll_own_threads, seconds};
pub use collectives::{Collective, Contributions, Root, collective, reserve_persistent};
pub use comms::{Comm, Origin, Part, define_comm, define_window, forget, split};
pub use messages::{Envelope, matched_probe, probe, receive, receive_partitioned, send, send_partitioned};
pub use one_sided::{
    Access, Server, access, fetch_replies, file_access, serve, synchronise, synchronise_unchecked,
    test_exposure,
};
pub use requests::{Completion, Request, Until, cancel, free, is_done, next_freed, peek, take, test, wait};
pub use shared::{allocate_shared, carve_shared, free_shared, is_shared, named};
pub use watching::WatchSet;
