//! The processes that a rank has started, which count as one more of its threads.
//!
//! They live on real time, less the time that they wait for the real core: their processor time, plus the sleeps
//! that this library, which is loaded in them too, reports through the rank's slot.

use std::fs;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::kernel;
use crate::process::{self, this};
use crate::real_time::real_nanos;

/// A child whose sleep has just ended may not have been woken yet.
const WAKING_NANOS: u64 = 2_000_000;

/// What all of the rank's descendants, living or dead, have done so far.
#[derive(Clone, Copy, Default)]
pub struct ChildTotals {
    pub cpu_nanos: u64,
    pub slept_nanos: u64,
    pub living: u32,
    pub runnable: u32,
    pub is_sleeping: bool,
}

impl ChildTotals {
    pub fn read() -> Self {
        let (mut totals, mut unread) = (Self { cpu_nanos: reaped_nanos(), ..Self::default() }, Vec::new());
        if exist() {
            add_children("self", &mut unread);
        }
        while let Some(pid) = unread.pop() {
            totals.living += 1;
            totals.cpu_nanos += process_nanos(pid);
            totals.runnable += add_children(&pid.to_string(), &mut unread);
        }
        let (slot, now) = (this().slot(), real_nanos(libc::CLOCK_MONOTONIC));
        let wakes = slot.children_wake.load(Relaxed);
        totals.slept_nanos = slot.children_slept.load(Relaxed).saturating_sub(wakes.saturating_sub(now));
        totals.is_sleeping = totals.living > 0 && now < wakes.saturating_add(WAKING_NANOS);
        totals
    }
}

pub fn exist() -> bool {
    let flags = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: zeros are a valid `siginfo_t`. The call writes to it alone, and reaps nobody.
    unsafe {
        let mut info = std::mem::zeroed::<libc::siginfo_t>();
        libc::syscall(libc::SYS_waitid, libc::P_ALL, 0, &raw mut info, flags, 0) == 0
    }
}

/// The processor time of the descendants that have been waited for.
pub fn reaped_nanos() -> u64 {
    let usage = kernel::usage(libc::RUSAGE_CHILDREN);
    let nanos = |time: libc::timeval| (time.tv_sec * 1_000_000 + time.tv_usec) as u64 * 1000;
    nanos(usage.ru_utime) + nanos(usage.ru_stime)
}

/// Lists the children of a process, and returns how many of its threads are runnable.
fn add_children(process: &str, pids: &mut Vec<libc::pid_t>) -> u32 {
    let mut runnable = 0;
    for task in fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten() {
        let read = |name| fs::read_to_string(task.path().join(name)).unwrap_or_default();
        pids.extend(read("children").split_whitespace().filter_map(|pid| pid.parse::<libc::pid_t>().ok()));
        runnable += u32::from(process != "self" && kernel::is_runnable(read("stat").as_bytes()));
    }
    runnable
}

/// The processor time of a process and of the children that it has waited for.
fn process_nanos(pid: libc::pid_t) -> u64 {
    /// `/proc` counts in hundredths of a second.
    const TICK_NANOS: u64 = 10_000_000;
    /// The place of `cutime`, which `cstime` follows, among the fields after the name.
    const REAPED_FIELD: usize = 13;
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let fields = stat.rsplit_once(") ").unwrap_or_default().1.split(' ');
    let reaped: u64 = fields.skip(REAPED_FIELD).take(2).filter_map(|ticks| ticks.parse::<u64>().ok()).sum();
    let mut clock = 0;
    // SAFETY: it writes to `clock` alone.
    let is_there = unsafe { libc::clock_getcpuclockid(pid, &mut clock) } == 0;
    reaped * TICK_NANOS + if is_there { real_nanos(clock) } else { 0 }
}

/// Tells the rank that this process, which is not the rank, begins a sleep. Sleeps that overlap count once.
pub fn report_sleep(duration: Duration) {
    if process::settings().is_some() {
        let (slot, now) = (this().slot(), real_nanos(libc::CLOCK_MONOTONIC));
        let end = now + duration.min(Duration::from_secs(u32::MAX.into())).as_nanos() as u64;
        let covered = slot.children_wake.fetch_max(end, Relaxed).max(now);
        slot.children_slept.fetch_add(end.saturating_sub(covered), Relaxed);
    }
}

/// Takes back what is left of the reported sleeps, when no child is left to sleep them.
pub fn cancel_sleeps() {
    let (slot, now) = (this().slot(), real_nanos(libc::CLOCK_MONOTONIC));
    slot.children_slept.fetch_sub(slot.children_wake.swap(0, Relaxed).saturating_sub(now), Relaxed);
}
