//! The integration tests. They are modules of one binary, so that it is linked once.

mod explaining;
mod launch;
mod recording;
mod smoke;
mod viewing;
mod waiting;
