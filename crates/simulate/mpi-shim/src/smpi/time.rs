//! Charging time, and reading it.

use std::ffi::{c_int, c_uint, c_void};
use std::time::Duration;

use rankscope_sim_client::clock::{self, ChargedWork};
use rankscope_sim_client::{self as client, process};

use crate::clocks::{to_timespec, to_timeval};

const TICKS_PER_SECOND: u64 = 1_000_000_000;

fn execute(function: &str, amount: f64, work: fn(f64) -> ChargedWork) {
    if !(amount >= 0.0 && amount.is_finite()) {
        client::abort(1, &format!("{function} cannot charge {amount}"));
    }
    clock::execute(work(amount));
}

/// Defines a function for C and for Fortran.
macro_rules! charges {
    ($($name:ident $fortran:ident $work:expr;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(amount: f64) {
            execute(stringify!($name), amount, $work);
        }

        #[unsafe(no_mangle)]
        extern "C" fn $fortran(amount: &f64) {
            $name(*amount);
        }
    )*};
}

charges! {
    smpi_execute smpi_execute_ ChargedWork::Real;
    smpi_execute_benched smpi_execute_benched_ ChargedWork::Simulated;
    smpi_execute_flops smpi_execute_flops_ ChargedWork::Flops;
    smpi_execute_flops_benched smpi_execute_flops_benched_ ChargedWork::Flops;
}

#[unsafe(no_mangle)]
extern "C" fn smpi_bench_begin() {
    clock::measure(true);
}

#[unsafe(no_mangle)]
extern "C" fn smpi_bench_end() {
    clock::measure(false);
}

#[unsafe(no_mangle)]
extern "C" fn smpi_sleep(seconds: c_uint) -> c_uint {
    // SAFETY: it takes no pointer. In a rank, this and the next two are our own.
    unsafe { libc::sleep(seconds) }
}

#[unsafe(no_mangle)]
extern "C" fn smpi_usleep(micros: c_uint) -> c_int {
    // SAFETY: it takes no pointer.
    unsafe { libc::usleep(micros) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn smpi_nanosleep(time: *const libc::timespec, left: *mut libc::timespec) -> c_int {
    // SAFETY: the pointers are the caller's.
    unsafe { libc::nanosleep(time, left) }
}

/// `MPI_Wtime`'s time in a simulation, and else the real one.
fn now() -> Duration {
    Duration::from_nanos(match process::is_rank() {
        true => (client::seconds() * 1e9).round() as u64,
        false => clock::real_nanos(libc::CLOCK_REALTIME),
    })
}

#[unsafe(no_mangle)]
extern "C" fn smpi_gettimeofday(time: Option<&mut libc::timeval>, _zone: *mut c_void) -> c_int {
    if let Some(time) = time {
        *time = to_timeval(now());
    }
    0
}

#[unsafe(no_mangle)]
extern "C" fn smpi_clock_gettime(_clock: c_int, time: Option<&mut libc::timespec>) -> c_int {
    let Some(time) = time else { return -1 };
    *time = to_timespec(now());
    0
}

#[unsafe(no_mangle)]
extern "C" fn smpi_rastro_resolution() -> u64 {
    TICKS_PER_SECOND
}

#[unsafe(no_mangle)]
extern "C" fn smpi_rastro_timestamp() -> u64 {
    now().as_nanos() as u64
}
