//! Tests on runs that are written by hand or generated. Those on recorded runs are the program's.

mod clocks;
mod collectives;
mod delays;
mod generated;
mod incomplete;
mod messages;
mod nonsense;
mod one_sided;
mod script;
mod workers;
