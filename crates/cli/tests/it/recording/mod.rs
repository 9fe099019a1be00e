//! What the recorder makes of programs that have broken other tools. The programs are in `tests/programs`.

mod bad_ends;
mod collectives;
mod communicators;
mod damage;
mod exports;
mod fortran;
mod gaps;
mod kills;
mod loading;
mod long_jobs;
mod monitoring;
mod one_sided;
mod point_to_point;
pub mod python;
pub mod recorded;
mod repetitions;
mod requests;
mod semantics;
mod sites;
mod threads;
mod transport;
