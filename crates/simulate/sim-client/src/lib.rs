//! A simulated rank's side of the simulator: its clock, its threads, and the commands for its MPI calls.
//!
//! ```no_run
//! use rankscope_sim_client::{self as client, SharedBuffer, CommRank, OperationForm, SendMode, WaitUntil};
//!
//! let call = client::enter("MPI_Init");
//! let world = client::init().world;
//! drop(call);
//!
//! let _call = client::enter("MPI_Sendrecv");
//! let sent = client::send(world, CommRank(1), 7, SendMode::Standard, OperationForm::Blocking, SharedBuffer::copy_of(b"ping"));
//! let received = client::receive(world, None, Some(7), OperationForm::Blocking);
//! client::wait(&[sent, received], WaitUntil::All);
//! client::take(sent);
//! assert_eq!(&*client::take(received).data, b"pong");
//! ```
//!
//! - **One process runs at a time**: the simulator or one rank. So a simulation repeats exactly, unless
//!   several threads of a rank are in MPI calls at once.
//! - **Calls queue.** Only the functions that say so *stop* the rank, which costs a few microseconds.
//! - **Data is packed bytes** in a [`SharedBuffer`], which lives in the shared memory and is never copied on its way.
//!   The simulator does not look into it. In a collective, each member contributes one buffer and then reads
//!   what it needs from the others' ([`MemberContributions`]).
//! - **The run is written from these calls.** What is done between [`enter`] and the drop of its guard
//!   becomes the ops of one event.
//! - Arguments are trusted: the caller has checked ranks and tags, and has dealt with `MPI_PROC_NULL`.
//!   Nothing here returns an error. If the simulation ends, the rank is killed.

mod buffer;
mod burst_state;
mod calls;
pub mod clock;
mod collectives;
mod comm_table;
mod comms;
pub mod folding;
mod fork_server;
mod interruptions;
mod local_clock;
mod messages;
mod meter;
mod one_sided;
pub mod process;
mod real_time;
pub mod regions;
mod request_table;
mod requests;
mod shared;
mod startup;
mod thread_events;
mod threads;
pub mod timers;
mod turn;
mod wake_signal;
mod watching;

pub use buffer::{SharedBuffer, copy};
pub use calls::{
    CallGuard, RankIdentity, abort, enter, enter_from, enter_hidden, finalize, identity, init, is_in_call,
};
pub use clock::{give_way, poll_own_threads, seconds};
pub use collectives::{CollectiveCall, CollectiveRoot, MemberContributions, collective, reserve_persistent};
pub use comm_table::{ClientComm, CommOrigin};
pub use comms::{SplitResult, define_comm, define_window, forget, split};
pub use messages::{
    StatusEnvelope, matched_probe, probe, receive, receive_partitioned, send, send_partitioned,
};
pub use one_sided::{
    RmaAccess, access, fetch_replies, file_access, serve, synchronise, synchronise_unchecked, test_exposure,
};
pub use rankscope_format::{
    Bytes, CollectiveKind, CommRank, Group, RmaKind, RmaSyncKind, SendMode, WorldRank,
};
pub use rankscope_sim_protocol::protocol::{OperationForm, PeerSizes, PersistentStart};
pub use rankscope_stacks::{CallerRegisters, close_library};
pub use request_table::{ClientRequest, WatchSet};
pub use requests::{RequestCompletion, WaitUntil, cancel, free, is_done, next_freed, peek, take, test, wait};
pub use shared::{allocate_shared, carve_shared, free_shared, is_shared, named};
pub use startup::start;
pub use turn::RmaHandler;
