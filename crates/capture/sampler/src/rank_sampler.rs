//! The sampler's loop over all threads of one rank.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};
use std::{io, ptr};

use rankscope_format::ThreadState;
use rankscope_format::samples::{Launcher, SamplingSetup};
use rankscope_format::stored::{Definition, Reading};
use rankscope_format::wire::Wire;
use rankscope_rank_buffer::{WatchedRank, settings, ticks_a_nano};

use crate::perf::{HardwareCounters, SampleRing};
use crate::rank_memory::RankMemory;
use crate::sample_file::SampleFile;
use crate::task_files::TaskFiles;
use crate::thread_watch::{ClosedWindow, SamplerMoment, ThreadWatch};
use crate::unwinding::StackUnwinder;

const WINDOW: Duration = Duration::from_millis(100);
/// A rank waits in `MPI_Finalize` until the sampler has noticed, so it never sleeps for longer.
const LONGEST_SLEEP: Duration = Duration::from_millis(35);
/// Ticks are there to find threads asleep. While none sleeps, only one of this many is made, since waking up is most of
/// what sampling costs. The rings hold the samples meanwhile.
const QUIET_TICKS: u32 = 3;
/// A rank with more active threads than this shares out their samples. The one sampler takes its time from one of their
/// cores, and so holds up all that meet that thread in a barrier.
const THREADS_AT_FULL_RATE: usize = 4;
const MOST_THREADS: usize = 4096;
/// Programs that have these libraries use the processor's counters themselves.
const COUNTER_LIBRARIES: [&str; 2] = ["libpapi", "liblikwid"];

pub struct RankSampler {
    rank: WatchedRank,
    setup: SamplingSetup,
    period: Duration,
    first_reading: Reading,
    unwinder: StackUnwinder,
    file: SampleFile,
    /// The folder of its threads in `/proc`, whose count of links follows their number.
    tasks: File,
    links: u64,
    threads: Vec<ThreadWatch>,
    library_threads: BTreeMap<u32, TaskFiles>,
    /// By the number of each thread that calls MPI: whether one has been watched under it.
    used_slots: Vec<bool>,
    has_counters: bool,
    /// The last tick, the start of the window, and the processor time by then of all but the library's threads.
    ticked: u64,
    window_start: u64,
    process_time: Option<u64>,
}

impl RankSampler {
    pub fn new(mut rank: WatchedRank) -> io::Result<Self> {
        let (hints, rate) = (&rank.shared.sampler_hints, settings::sample_rate());
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the limit is valid for reading and writing. Each thread takes up to nine descriptors.
        let host_cores = unsafe {
            libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
            libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: limit.rlim_max, ..limit });
            libc::sysconf(libc::_SC_NPROCESSORS_ONLN) as u32
        };
        let launcher = Launcher::from_number(hints.launcher.load(Relaxed)).unwrap_or(Launcher::Unknown);
        let mut unwinder = StackUnwinder::new(rank.pid, RankMemory::new(rank.memory.take()), hints);
        let setup = SamplingSetup { rate, launcher, host_cores, refusal: None };
        Definition::Sampling(setup.clone()).put(&mut unwinder.table.unwritten);
        let host = rank.file.clone();
        // A rank that has ended already has no threads to watch.
        let tasks = File::open(format!("/proc/{}/task", rank.pid)).or_else(|_| File::open("/dev/null"))?;
        Ok(Self {
            setup,
            period: Duration::from_secs(1) / rate,
            first_reading: rank.shared.clock().reading(),
            has_counters: !unwinder.space.has_module(&COUNTER_LIBRARIES),
            unwinder,
            file: SampleFile::new(
                Box::new(move |blocks| host.append_samples(blocks)),
                rank.rank,
                settings::budgets().1,
            ),
            tasks,
            links: 0,
            threads: Vec::new(),
            library_threads: BTreeMap::new(),
            used_slots: Vec::new(),
            ticked: 0,
            window_start: 0,
            process_time: None,
            rank,
        })
    }

    pub fn run(mut self) -> io::Result<()> {
        let (shared, mut is_first) = (self.rank.shared, true);
        while !self.rank.has_ended.load(Acquire) {
            match shared.began.get().filter(|_| self.end_of_span().is_none()) {
                Some(began) => {
                    // Nothing is known of the time before the sampler has started, and it is taken to be like the rest.
                    let start = if std::mem::take(&mut is_first) { began } else { shared.clock().ticks() };
                    shared.sampler_hints.owes_samples.store(true, Release);
                    self.follow_span(start)?;
                }
                None if shared.began.get().is_none() => self.sleep(Duration::from_millis(1)),
                None => {
                    // A rank that has finalized before the sampler was ready still says how it was sampled.
                    if std::mem::take(&mut is_first) {
                        self.file.write(&mut self.unwinder.table)?;
                    }
                    shared.sampler_hints.owes_samples.store(false, Release);
                    self.sleep(LONGEST_SLEEP);
                }
            }
        }
        Ok(())
    }

    /// When the rank began to finalize, or paused its recording.
    fn end_of_span(&self) -> Option<u64> {
        self.rank.shared.finalizing.get().or(self.rank.shared.paused_since.get())
    }

    fn now(&self) -> SamplerMoment {
        let now = self.rank.shared.clock().reading();
        SamplerMoment {
            ticks: now.ticks,
            nanos: now.monotonic_ns,
            ticks_a_nano: ticks_a_nano(self.first_reading, now),
        }
    }

    /// Samples until the rank finalizes, pauses or ends.
    fn follow_span(&mut self, start: u64) -> io::Result<()> {
        (self.ticked, self.window_start, self.links) = (start, start, 0);
        self.find_threads(self.now().ticks, false);
        self.process_time = self.process_time();
        let (mut next_tick, mut window_began) = (Instant::now(), Instant::now());
        loop {
            let now = self.now();
            self.threads.iter_mut().for_each(|thread| thread.drain(&mut self.unwinder, now));
            let end = self.end_of_span().or(self.rank.has_ended.load(Acquire).then_some(self.ticked));
            if let Some(end) = end {
                self.close_window(end.max(self.window_start), now)?;
                self.threads.clear();
                return self.file.write(&mut self.unwinder.table);
            }
            if Instant::now() >= next_tick {
                self.tick(now);
                let is_quiet = self.threads.iter().all(ThreadWatch::is_quiet);
                let interval = if is_quiet {
                    (self.period * QUIET_TICKS).min(LONGEST_SLEEP).max(self.period)
                } else {
                    self.period
                };
                next_tick = (next_tick + interval).max(Instant::now() + self.period / 2);
                if window_began.elapsed() + interval / 2 >= WINDOW {
                    window_began = Instant::now();
                    self.close_window(now.ticks, now)?;
                    self.adapt_period();
                }
            }
            self.sleep(next_tick.saturating_duration_since(Instant::now()).min(LONGEST_SLEEP));
        }
    }

    /// A script's frames are read from the rank as it is, so a sample of a rank with a script ends the sleep.
    fn sleep(&mut self, time: Duration) {
        let rings = self
            .threads
            .iter()
            .filter(|_| self.unwinder.has_script())
            .filter_map(|thread| thread.ring.as_ref());
        let mut requests: Vec<_> =
            rings.map(|ring| libc::pollfd { fd: ring.fd(), events: libc::POLLIN, revents: 0 }).collect();
        let timeout = libc::timespec { tv_sec: 0, tv_nsec: time.subsec_nanos().into() };
        // SAFETY: the list has that many requests, and the timeout is valid.
        unsafe { libc::ppoll(requests.as_mut_ptr(), requests.len() as _, &timeout, ptr::null()) };
        for ended in requests.iter().filter(|request| request.revents & libc::POLLHUP != 0) {
            self.threads
                .iter_mut()
                .for_each(|thread| drop(thread.ring.take_if(|ring| ring.fd() == ended.fd)));
        }
    }

    fn tick(&mut self, now: SamplerMoment) {
        self.find_threads(now.ticks, true);
        for thread in self.threads.iter_mut().filter(|thread| !thread.has_ended) {
            thread.tick(&mut self.unwinder, now);
            // Another thread may have taken its place in the count.
            if thread.has_ended {
                self.links = 0;
            }
            if thread.wants_ring() {
                thread.has_perf = true;
                match SampleRing::open(thread.id, self.period) {
                    Ok(ring) => thread.ring = Some(ring),
                    Err(refusal @ Some(_)) if self.setup.refusal.is_none() => {
                        self.setup.refusal = refusal;
                        Definition::Sampling(self.setup.clone()).put(&mut self.unwinder.table.unwritten);
                    }
                    Err(_) => {}
                }
                thread.counters = self.has_counters.then(|| HardwareCounters::open(thread.id)).flatten();
            }
        }
        self.ticked = now.ticks;
    }

    fn find_threads(&mut self, now: u64, are_new: bool) {
        let (pid, shared) = (self.rank.pid, self.rank.shared);
        let links = self.tasks.metadata().map_or(0, |metadata| metadata.nlink());
        if std::mem::replace(&mut self.links, links) != links {
            let entries = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten();
            for id in entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()) {
                let is_known = self.library_threads.contains_key(&id)
                    || self.threads.iter().any(|thread| thread.id == id);
                if is_known || self.threads.len() >= MOST_THREADS {
                    continue;
                } else if shared.sampler_hints.library_threads.iter().any(|it| it.load(Relaxed) == id) {
                    self.library_threads.extend(TaskFiles::open(pid, id).map(|files| (id, files)));
                } else {
                    self.threads.extend(ThreadWatch::new(&self.rank, id, self.ticked, now, are_new));
                }
            }
        }
        self.used_slots.resize(shared.threads().len(), false);
        for ((number, slot), is_used) in (0..).zip(shared.threads()).zip(&mut self.used_slots) {
            let id = slot.system_id.load(Relaxed);
            if let Some(thread) =
                self.threads.iter_mut().find(|thread| thread.id == id && !thread.calls_mpi())
            {
                thread.adopt_slot(number, !std::mem::replace(is_used, true), now);
            }
        }
    }

    /// The processor time of the rank's own threads, with those that have ended.
    fn process_time(&self) -> Option<u64> {
        let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
        // SAFETY: each call writes to one of the two.
        let is_read = unsafe {
            libc::clock_getcpuclockid(self.rank.pid, &mut clock) == 0
                && libc::clock_gettime(clock, &mut time) == 0
        };
        let of_library: u64 =
            self.library_threads.values().filter_map(TaskFiles::scheduled).map(|it| it.0).sum();
        is_read.then(|| (time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64).saturating_sub(of_library))
    }

    fn close_window(&mut self, end: u64, now: SamplerMoment) -> io::Result<()> {
        let process_time = self.process_time();
        let used = process_time.zip(std::mem::replace(&mut self.process_time, process_time));
        let mut windows: Vec<_> = self.threads.iter_mut().map(|thread| thread.close(end, now)).collect();
        self.threads.retain(|thread| !thread.has_ended);

        let start = std::mem::replace(&mut self.window_start, end);
        let watched: f64 = windows.iter().map(|window| window.times.running).sum();
        let unseen = used.map_or(0.0, |(now, before)| now.saturating_sub(before) as f64) - watched;
        // Less than this is the steps in which the kernel counts.
        if unseen > 0.1 * watched + WINDOW.as_nanos() as f64 / 20.0 {
            let mut brief_threads = ClosedWindow { start, end, ..ClosedWindow::default() };
            brief_threads.times.outside[ThreadState::Running as usize] = unseen;
            windows.push(brief_threads);
        }
        excuse_sleep(&mut windows);
        self.file.add(windows, now.ticks_a_nano, &mut self.unwinder.table)
    }

    fn adapt_period(&mut self) {
        let active = self.threads.iter().filter(|thread| thread.is_active()).count();
        let period =
            Duration::from_secs(1) / self.setup.rate * active.div_ceil(THREADS_AT_FULL_RATE).max(1) as u32;
        if std::mem::replace(&mut self.period, period) != period {
            self.threads.iter().for_each(|thread| thread.set_period(period));
        }
    }
}

/// Takes out the sleep that leaves no core unused: that of a thread which waits for others of its rank, and that of a
/// helper which waits for work. Such a thread does not count meanwhile, as if it did not exist.
fn excuse_sleep(windows: &mut [ClosedWindow]) {
    use ThreadState::*;
    let awake = |window: &ClosedWindow| {
        window.mpi + window.times.outside[Running as usize] + window.times.outside[Preempted as usize]
    };
    let all: f64 = windows.iter().map(awake).sum();
    for window in windows {
        let mut of_others = all - awake(window);
        if window.mpi_thread.is_none() {
            window.times.outside[Blocked as usize] = 0.0;
        }
        for state in [Blocked, FileAccess] {
            let time = &mut window.times.outside[state as usize];
            // Beside an OpenMP team, file access in one thread is time that the team waits for.
            let excused =
                if state == Blocked || window.mpi_thread.is_none() { time.min(of_others) } else { 0.0 };
            (*time, of_others) = (*time - excused, of_others - excused);
        }
    }
}
