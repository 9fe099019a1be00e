//! Dividing one window of one thread among the states. Times are nanoseconds.
//!
//! How long it was in MPI comes from the recorder, and how long it ran and was ready from the kernel. The rest it slept,
//! and the ticks that found it asleep say why. Ticks alone would not do: the sampler gets a core most easily just when a
//! thread has fallen asleep.

use rankscope_format::ThreadState;

/// The most processor time that the kernel is taken to spend on a read or write, and on each of its bytes. It keeps page
/// faults beside a `printf` from counting as file access.
const NANOS_A_FILE_CALL: f64 = 100_000.0;
const NANOS_A_FILE_BYTE: f64 = 5.0;

/// Since the thread's start.
#[derive(Clone, Copy, Debug, Default)]
pub struct ThreadCounters {
    pub running: u64,
    /// `None` if the kernel does not count it.
    pub ready: Option<u64>,
    /// The part of `running` in the kernel.
    pub kernel: u64,
    pub sleeps: u64,
    /// Reads and writes.
    pub file_calls: u64,
    pub file_bytes: u64,
}

/// How often a window's ticks and samples found the thread at each thing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sightings {
    pub awake: u32,
    pub stopped: u32,
    /// Asleep in MPI, for a file, in an OpenMP runtime, and for anything else.
    pub asleep: [u32; 4],
    /// Samples outside MPI: at work, and spinning in an OpenMP runtime.
    pub working: u32,
    pub spinning: u32,
}

#[derive(Clone, Copy)]
pub enum SleepReason {
    Mpi,
    File,
    OpenMp,
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct WindowTimes {
    /// By [`ThreadState`].
    pub outside: [f64; ThreadState::ALL.len()],
    pub preempted_in_mpi: f64,
    /// The processor time that all of it took.
    pub running: f64,
}

#[derive(Default)]
pub struct ThreadAccount {
    latest: ThreadCounters,
    /// The kernel counts in steps of up to 10 ms. So a window may have too much, which the next ones make up for.
    sleep_debt: f64,
    kernel_debt: f64,
    /// The latest sightings of each kind that there were, for the windows without any.
    asleep: [u32; 4],
    spinning_share: f64,
}

/// Adds to a sum, and takes out what is then above zero, up to `most`.
fn settle(debt: &mut f64, amount: f64, most: f64) -> f64 {
    let taken = (*debt + amount).clamp(0.0, most.max(0.0));
    *debt = (*debt + amount - taken).min(0.0);
    taken
}

impl ThreadAccount {
    pub fn starting_from(latest: ThreadCounters) -> Self {
        Self { latest, ..Self::default() }
    }

    /// The counters at the end of the last window.
    pub fn latest(&self) -> ThreadCounters {
        self.latest
    }

    /// `unmeasured` is the part of `length` before the counters were first read. `counters` is `None` if the thread has ended.
    pub fn close(
        &mut self,
        (length, mpi, unmeasured): (f64, f64, f64),
        counters: Option<ThreadCounters>,
        seen: Sightings,
    ) -> WindowTimes {
        let seen_asleep = f64::from(seen.asleep.iter().sum::<u32>());
        let by_ticks = length * seen_asleep / (seen_asleep + f64::from(seen.awake)).max(1.0);
        let before = std::mem::replace(&mut self.latest, counters.unwrap_or_default());
        let grown = |of: fn(&ThreadCounters) -> u64| of(&self.latest).saturating_sub(of(&before)) as f64;
        let running =
            if counters.is_some() { grown(|it| it.running) + unmeasured } else { length - by_ticks };
        let file_work =
            NANOS_A_FILE_CALL * grown(|it| it.file_calls) + NANOS_A_FILE_BYTE * grown(|it| it.file_bytes);
        let (kernel, has_slept) = (grown(|it| it.kernel), grown(|it| it.sleeps) > 0.0 || seen_asleep > 0.0);
        let has_slept = has_slept && f64::from(seen.stopped) <= seen_asleep;
        let (asleep, ready) = match self.latest.ready {
            Some(_) => {
                let ready = grown(|it| it.ready.unwrap_or(0));
                // Time that is neither, in a thread that never slept, was taken by a hypervisor, a quota or a signal.
                let rest = settle(&mut self.sleep_debt, length - running - ready, length);
                if has_slept { (rest, ready) } else { (0.0, ready + rest) }
            }
            None => (by_ticks, settle(&mut self.sleep_debt, length - running - by_ticks, length)),
        };
        if seen_asleep > 0.0 {
            self.asleep = seen.asleep;
        }
        if seen.working + seen.spinning > 0 {
            self.spinning_share = f64::from(seen.spinning) / f64::from(seen.working + seen.spinning);
        }

        let [in_mpi, for_files, in_openmp, other] = match self.asleep.map(f64::from) {
            [0.0, 0.0, 0.0, 0.0] => [mpi, 0.0, 0.0, length - mpi],
            seen => seen,
        };
        let outside = length - mpi;
        let share_in_mpi = in_mpi / (in_mpi + for_files + in_openmp + other).max(f64::MIN_POSITIVE);
        let asleep_outside = (asleep - (asleep * share_in_mpi).min(mpi)).min(outside);
        let sleep =
            |seen: f64| asleep_outside * seen / (for_files + in_openmp + other).max(f64::MIN_POSITIVE);
        let (awake_outside, awake_in_mpi) =
            (outside - asleep_outside, (mpi - (asleep - asleep_outside)).max(0.0));
        let ready_share = ready / (running + ready).max(1.0);
        // Time in the kernel is taken to be MPI's as far as it can be, since MPI may use sockets or yield as it waits.
        let kernel_outside =
            settle(&mut self.kernel_debt, kernel - kernel.min(awake_in_mpi * (1.0 - ready_share)), length);
        let working = awake_outside * (1.0 - self.spinning_share);
        let in_files = kernel_outside.min(file_work).min(working * (1.0 - ready_share));

        let mut times =
            WindowTimes { preempted_in_mpi: awake_in_mpi * ready_share, running, ..WindowTimes::default() };
        times.outside[ThreadState::Running as usize] = working * (1.0 - ready_share) - in_files;
        times.outside[ThreadState::Preempted as usize] = working * ready_share;
        times.outside[ThreadState::FileAccess as usize] = sleep(for_files) + in_files;
        times.outside[ThreadState::Idle as usize] = sleep(in_openmp) + awake_outside - working;
        times.outside[ThreadState::Blocked as usize] = asleep_outside - sleep(for_files) - sleep(in_openmp);
        times
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: f64 = 1e6;

    /// A window of 100 ms, and its times outside MPI in whole milliseconds.
    fn window(mpi: f64, [running, ready, kernel]: [u64; 3], file_calls: u64, seen: Sightings) -> [i64; 5] {
        let [running, ready, kernel] = [running, ready, kernel].map(|ms| ms * MS as u64);
        let counters =
            ThreadCounters { running, ready: Some(ready), kernel, file_calls, ..ThreadCounters::default() };
        let times = ThreadAccount::default().close((100.0 * MS, mpi * MS, 0.0), Some(counters), seen);
        times.outside.map(|time| (time / MS).round() as i64)
    }

    fn asleep(reason: SleepReason) -> Sightings {
        let mut seen = Sightings::default();
        seen.asleep[reason as usize] = 3;
        seen
    }

    #[test]
    fn sleep_has_the_length_that_the_counters_leave_and_the_reason_that_the_ticks_saw() {
        assert_eq!(window(0.0, [20, 0, 0], 0, asleep(SleepReason::Other)), [20, 0, 0, 80, 0]);
        assert_eq!(window(10.0, [30, 0, 0], 0, asleep(SleepReason::File)), [20, 0, 70, 0, 0]);
        assert_eq!(window(0.0, [10, 0, 0], 0, asleep(SleepReason::OpenMp)), [10, 0, 0, 0, 90]);
        assert_eq!(window(60.0, [40, 0, 0], 0, asleep(SleepReason::Mpi)), [40, 0, 0, 0, 0]);
    }

    #[test]
    fn a_thread_that_never_slept_was_preempted_for_the_rest() {
        assert_eq!(window(20.0, [50, 50, 0], 0, Sightings::default()), [40, 40, 0, 0, 0]);
        assert_eq!(window(0.0, [70, 0, 0], 0, Sightings::default()), [70, 30, 0, 0, 0]);
    }

    #[test]
    fn time_in_the_kernel_is_file_access_only_with_reads_or_writes_and_outside_mpi() {
        assert_eq!(window(0.0, [100, 0, 80], 5000, Sightings::default()), [20, 0, 80, 0, 0]);
        assert_eq!(window(0.0, [100, 0, 80], 1, Sightings::default()), [100, 0, 0, 0, 0]);
        assert_eq!(window(30.0, [100, 0, 30], 5000, Sightings::default()), [70, 0, 0, 0, 0]);
    }

    #[test]
    fn spinning_in_openmp_is_idle() {
        assert_eq!(
            window(0.0, [100, 0, 0], 0, Sightings { working: 1, spinning: 9, ..Sightings::default() }),
            [10, 0, 0, 0, 90]
        );
    }

    #[test]
    fn the_steps_of_the_kernels_counters_do_not_add_up_to_preemption() {
        let (mut account, mut preempted) = (ThreadAccount::default(), 0.0);
        for number in 1..=100 {
            let running = (100 * number - 4 * (number % 2)) * MS as u64;
            let counters = ThreadCounters { running, ready: Some(0), ..ThreadCounters::default() };
            preempted +=
                account.close((100.0 * MS, 0.0, 0.0), Some(counters), Sightings::default()).outside[1];
        }
        assert!(preempted <= 4.0 * MS, "{preempted}");
    }
}
