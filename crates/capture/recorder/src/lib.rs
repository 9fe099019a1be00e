//! The library that `rankscope run` preloads into each rank. It links no MPI and never communicates.
//! It has no Rust interface: `LD_PRELOAD` names it, and the variables of `rankscope_rank_buffer::settings` set it up.
//!
//! A call takes this way:
//!
//! 1. `exports`: a thunk for each symbol adds the caller's registers and the symbol's number.
//! 2. `entry` decides whether the call is the program's own, and finds the next definition in `link`.
//! 3. `calls` has one handler for each action in the table. It forwards through a `call::InterceptedCall`, and
//!    turns the arguments into ops with the help of the tables of handles (`comms`, `requests`, ...).
//! 4. `journal` adds the ops to the totals and the timeline, in the rank buffer that the flush daemon shares.
//!
//! A call that repeats an earlier one goes from step 2 to `repetition`, which does again what came of that one.
//! `call_cache` remembers it, and `next_call` mostly guesses it before step 2.
//!
//! Three rules keep the program safe. Handles are looked at only after MPI has accepted them. MPI is never
//! called under our lock, as it may hold one of its own while it runs a callback. Our own code runs inside
//! `catch_unwind`, and MPI outside it, so that our panics stop here and C++ exceptions do not.
#![cfg(feature = "library")]

mod absent;
mod arch;
mod call;
mod call_cache;
mod callbacks;
mod calls;
mod comms;
mod connections;
mod datatypes;
mod dlsym;
mod entry;
mod exports;
mod job;
mod journal;
mod library;
mod link;
mod lock;
mod marks;
mod memo;
mod next_call;
mod outcome;
mod recent_requests;
mod recorder;
mod repetition;
mod requests;
mod sampler_hints;
mod sites;
mod spec;
mod srun;
mod thread;
mod tool;
mod transport;
