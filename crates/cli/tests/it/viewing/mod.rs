//! `view` and `report --html`. What happens in the browser is tested by the scripts in `tests/browser`.

mod browser;
mod index;
mod long_runs;
pub mod runs;
mod server;

pub use browser::browse;
