//! The integration tests. They are modules of one binary, so that it is linked once.

mod calibrating;
mod computing;
mod explaining;
mod exporting;
mod fuzzing;
mod help;
mod importing;
mod launch;
mod manual;
mod overwriting;
mod predicting;
mod python_package;
mod recording;
mod regions;
mod sharing;
mod shim;
mod simulating;
mod smoke;
mod stored;
mod viewing;
mod waiting;
mod workers;
