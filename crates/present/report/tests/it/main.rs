//! Reports on synthetic runs, whose times are exact.

mod comparing;
mod hung;
mod script;
mod summary;
