//! The kernel's perf events on one thread: samples of its registers and stack, and the processor's counters.

use std::os::fd::{AsRawFd, RawFd};
use std::time::Duration;
use std::{fs, io};

use perf_event::events::{Event, Hardware, Software};
use perf_event::{Builder, Clock, Counter, SampleFlag, Sampler};
use rankscope_format::samples::HardwareCounts;
use rankscope_stacks::frame_rule::{FrameRegisters, HAS_LINK_REGISTER};

/// How much of the stack a sample copies.
const STACK_BYTES: u32 = 32 << 10;
/// Room for seven samples, and for three where the first is refused. Linux lets a user lock 516 KiB for each core.
const RING_BYTES: [usize; 2] = [256 << 10, 128 << 10];
/// The bits of the frame pointer, any link register, the stack pointer and the instruction pointer.
const REGISTERS: u64 = if HAS_LINK_REGISTER { 0b1111 << 29 } else { 0b111 << 6 };
/// A sample begins with its time, the kind of its registers, those, and the room for its stack.
const HEAD_WORDS: usize = 3 + REGISTERS.count_ones() as usize;
const RECORD_SAMPLE: u32 = 9;
const REGISTERS_64: u64 = 2;
const SET_PERIOD: libc::c_ulong = 0x4008_2404;

/// Samples after each period of a thread's processor time.
pub struct SampleRing(Sampler);

impl SampleRing {
    /// The error says what would let it succeed.
    pub fn open(thread: u32, period: Duration) -> Result<Self, Option<String>> {
        let mut builder = Builder::new(Software::CPU_CLOCK);
        builder.observe_pid(thread as i32).any_cpu().sample_period(period.as_nanos() as u64).wakeup_events(1);
        builder
            .sample(SampleFlag::TIME | SampleFlag::REGS_USER | SampleFlag::STACK_USER)
            .clockid(Clock::MONOTONIC);
        builder.sample_regs_user(REGISTERS).sample_stack_user(STACK_BYTES).enabled(true);
        // Where it is allowed, time in the kernel is sampled too, as time of the instruction that led there.
        let mut counter =
            || builder.exclude_kernel(false).build().or_else(|_| builder.exclude_kernel(true).build());
        for len in RING_BYTES {
            if let Ok(ring) = counter().map_err(refusal)?.sampled(len) {
                return Ok(Self(ring));
            }
        }
        Err(Some("too little memory may be locked; raise `ulimit -l` or kernel.perf_event_mlock_kb".into()))
    }

    pub fn set_period(&self, period: Duration) {
        // SAFETY: the request reads one 64-bit number.
        unsafe { libc::ioctl(self.fd(), SET_PERIOD, &(period.as_nanos() as u64)) };
    }

    /// It becomes readable with each sample.
    pub fn fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }

    /// Gives each new sample's time on the monotonic clock, its registers, and the top of its stack.
    pub fn drain(&mut self, mut take: impl FnMut(u64, FrameRegisters, &[u8])) {
        while let Some(record) = self.0.next_record() {
            let bytes = record.to_contiguous();
            let Some((head, rest)) =
                bytes.split_first_chunk::<{ 8 * HEAD_WORDS }>().filter(|_| record.ty() == RECORD_SAMPLE)
            else {
                continue;
            };
            let words: [u64; HEAD_WORDS] =
                std::array::from_fn(|at| u64::from_ne_bytes(head.as_chunks().0[at]));
            let [time, abi, bp, .., sp, pc, room] = words;
            let link = if HAS_LINK_REGISTER { words[3] } else { 0 };
            let copied = rest
                .get(room as usize..)
                .and_then(<[u8]>::first_chunk)
                .map_or(0, |&len| u64::from_ne_bytes(len));
            if abi == REGISTERS_64 {
                take(
                    time,
                    FrameRegisters { pc, sp, bp, link },
                    rest.get(..copied as usize).unwrap_or_default(),
                );
            }
        }
    }
}

/// `None` if the thread has just ended.
fn refusal(error: io::Error) -> Option<String> {
    let level = fs::read_to_string("/proc/sys/kernel/perf_event_paranoid")
        .ok()
        .and_then(|text| text.trim().parse::<i32>().ok());
    Some(match (error.raw_os_error()?, level) {
        (libc::ESRCH, _) => return None,
        (libc::EACCES | libc::EPERM, Some(level @ 3..)) => {
            format!("kernel.perf_event_paranoid is {level}; `sysctl kernel.perf_event_paranoid=2` gives them")
        }
        (libc::EACCES | libc::EPERM | libc::ENOSYS, _) => {
            "perf_event_open is forbidden; allow it in the container's seccomp profile, with kernel.perf_event_paranoid at most 2".into()
        }
        _ => format!("perf_event_open fails: {error}"),
    })
}

/// The processor's counters for a thread's own code.
pub struct HardwareCounters {
    counters: [Counter; 3],
    latest: [u64; 3],
}

impl HardwareCounters {
    /// `None` where the hardware offers none, as in most virtual machines.
    pub fn open(thread: u32) -> Option<Self> {
        Self::of(thread, [Hardware::CPU_CYCLES, Hardware::INSTRUCTIONS, Hardware::CACHE_MISSES])
    }

    fn of(thread: u32, events: [impl Event; 3]) -> Option<Self> {
        let [cycles, instructions, misses] = events
            .map(|event| Builder::new(event).observe_pid(thread as i32).any_cpu().enabled(true).build().ok());
        Some(Self { counters: [cycles?, instructions?, misses?], latest: [0; 3] })
    }

    /// What they have counted since the last call, scaled up where they had to share the hardware.
    pub fn take(&mut self) -> HardwareCounts {
        let [cycles, instructions, cache_misses] = std::array::from_fn(|at| {
            let total = self.counters[at].read_full().ok().and_then(|data| {
                let (enabled, running) =
                    (data.time_enabled()?, data.time_running().filter(|time| !time.is_zero())?);
                Some((data.count() as f64 * enabled.div_duration_f64(running)) as u64)
            });
            let (total, latest) = (total.unwrap_or(0).max(self.latest[at]), &mut self.latest[at]);
            total - std::mem::replace(latest, total)
        });
        HardwareCounts { cycles, instructions, cache_misses }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Software events stand in for the hardware's, which few test machines have.
    #[test]
    fn counters_give_what_happened_since_they_were_last_read() {
        const PAGES: usize = 64;
        // SAFETY: the call takes no arguments.
        let thread = unsafe { libc::syscall(libc::SYS_gettid) } as u32;
        let events = [Software::TASK_CLOCK, Software::PAGE_FAULTS, Software::ALIGNMENT_FAULTS];
        let mut counters = HardwareCounters::of(thread, events).expect("perf events are allowed");
        let mut memory = memmap2::MmapMut::map_anon(PAGES << 12).unwrap();
        memory.iter_mut().step_by(1 << 12).for_each(|byte| *byte = 1);
        let [first, second] = [counters.take(), counters.take()];
        assert!(
            first.cycles > 0 && first.instructions >= PAGES as u64 && first.cache_misses == 0,
            "{first:?}"
        );
        assert!(second.instructions < PAGES as u64, "{second:?}");
    }
}
