//! What a simulated rank and the simulator agree on, and the rank's side of it.
//!
//! ```no_run
//! use rankscope_link::{self as link, Buffer, CommRank, Form, SendMode, Until};
//!
//! let call = link::enter("MPI_Init", 0);
//! let world = link::init().world;
//! drop(call);
//!
//! let _call = link::enter("MPI_Sendrecv", 0);
//! let sent = link::send(world, CommRank(1), 7, SendMode::Standard, Form::Blocking, Buffer::copy_of(b"ping"));
//! let received = link::receive(world, None, Some(7), Form::Blocking);
//! link::wait(&[sent, received], Until::All);
//! link::take(sent);
//! assert_eq!(&*link::take(received).data, b"pong");
//! ```
//!
//! - **One process runs at a time**: the simulator or one rank. So a simulation repeats exactly, unless
//!   several threads of a rank are in MPI calls at once.
//! - **Calls queue.** Only the functions that say so *stop* the rank, which costs a few microseconds.
//! - **Data is packed bytes** in a [`Buffer`], which lives in the shared memory and is never copied on its way.
//!   The simulator does not look into it. In a collective, each member contributes one buffer and then reads
//!   what it needs from the others' ([`Contributions`]).
//! - **The run is written from these calls.** What is done between [`enter`] and the drop of its guard
//!   becomes the ops of one event.
//! - Arguments are trusted: the caller has checked ranks and tags, and has dealt with `MPI_PROC_NULL`.
//!   Nothing here returns an error. If the simulation ends, the rank is killed.
//!
//! The public modules other than [`clock`], [`folding`], [`process`], [`regions`] and [`timers`] are for the simulator.

pub mod heap;
pub mod memory;
pub mod protocol;
mod rank;
pub mod roster;
mod words;

pub use protocol::{Form, PersistentStart, Share};
pub use rank::*;
pub use rankscope_format::{Bytes, CollectiveKind, CommRank, Group, RmaKind, SendMode, SyncKind, WorldRank};
