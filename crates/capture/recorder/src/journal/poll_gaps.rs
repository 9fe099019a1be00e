//! Finding out whether a thread worked or slept in a long gap between two polls. That takes two system calls, which
//! are under 2% of the shortest such gap.

use std::mem::MaybeUninit;

use rankscope_format::Nanos;
use rankscope_format::polling::{LONG_GAP, work_in_gap};
use rankscope_rank_buffer::nanoseconds;

#[derive(Clone, Copy)]
struct ThreadUsage {
    wall: u64,
    computed: u64,
    sleeps: i64,
}

impl ThreadUsage {
    fn now() -> Self {
        let mut usage = MaybeUninit::<libc::rusage>::zeroed();
        // SAFETY: the call fills the record, which is valid as zeros too.
        let usage = unsafe {
            libc::getrusage(libc::RUSAGE_THREAD, usage.as_mut_ptr());
            usage.assume_init()
        };
        let [wall, computed] = [libc::CLOCK_MONOTONIC, libc::CLOCK_THREAD_CPUTIME_ID].map(nanoseconds);
        Self { wall, computed, sleeps: usage.ru_nvcsw }
    }
}

/// Each thread has its own, and calls it itself.
#[derive(Clone, Copy, Default)]
pub struct GapMeter {
    /// From within the current run of polls.
    usage: Option<ThreadUsage>,
    has_long_gap: bool,
    /// From the last poll that was long, or came late.
    uneven: Option<ThreadUsage>,
}

impl GapMeter {
    /// Most runs have no long gap, so only one that follows a run with one pays for a reading in advance.
    #[inline(always)]
    pub fn begin_run(&mut self) {
        self.usage = std::mem::take(&mut self.has_long_gap).then(ThreadUsage::now);
    }

    /// The work in the gap that has just ended.
    pub fn work_in(&mut self, gap: Nanos) -> Nanos {
        self.has_long_gap = true;
        work_since(&mut self.usage, gap)
    }

    /// The same for a poll that has just ended, or the gap before it. The first may be a whole time slice without a core,
    /// which nothing can tell yet, so it counts as short.
    pub fn work_in_uneven_poll(&mut self, length: Nanos) -> Nanos {
        let length = if self.uneven.is_some() { length } else { length.min(Nanos(4 * LONG_GAP.0)) };
        work_since(&mut self.uneven, length)
    }
}

/// Takes all time without a core since the `last` reading to lie in `gap`.
fn work_since(last: &mut Option<ThreadUsage>, gap: Nanos) -> Nanos {
    let now = ThreadUsage::now();
    last.replace(now).map_or(gap, |before| {
        let without_core =
            (now.wall - before.wall).saturating_sub(now.computed.saturating_sub(before.computed));
        work_in_gap(gap, gap - Nanos(without_core as i64).min(gap), now.sleeps > before.sleeps)
    })
}
