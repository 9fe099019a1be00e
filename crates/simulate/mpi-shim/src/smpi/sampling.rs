//! Timing some runs of a piece of code, and charging their mean in place of the others.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{c_char, c_int};
use std::ptr::NonNull;

use rankscope_sim_client::clock::{self, ChargedWork};
use rankscope_sim_client::{self as client, process};

use super::{bytes, shared};

/// The samples of one place in the source. All zeros is a valid start.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct SampleStatistics {
    count: f64,
    sum: f64,
    squares: f64,
    iterations: f64,
    threshold: f64,
}

impl SampleStatistics {
    fn add(&mut self, seconds: f64) {
        (self.count, self.sum, self.squares) =
            (self.count + 1.0, self.sum + seconds, self.squares + seconds * seconds);
    }

    fn mean(&self) -> f64 {
        self.sum / self.count.max(1.0)
    }

    /// The standard error of the mean, relative to the mean.
    fn error(&self) -> f64 {
        let variance = (self.squares / self.count - self.mean().powi(2)).max(0.0);
        (variance / self.count).sqrt() / self.mean()
    }

    /// For a loop, `iterations` is the most.
    fn loop_needs_more(&self) -> bool {
        let is_unsure = self.threshold < 0.0 || self.count < 2.0 || self.error() >= self.threshold;
        self.count == 0.0 || self.count < self.iterations && is_unsure
    }

    /// For a statement, it is the least.
    fn statement_needs_more(&self) -> bool {
        self.count < self.iterations
            || self.threshold > 0.0 && (self.count < 2.0 || self.error() > self.threshold)
    }
}

#[derive(Default)]
struct LoopSampler {
    /// Each is this thread's own, or in the memory that the ranks share.
    places: BTreeMap<Vec<u8>, NonNull<SampleStatistics>>,
    name: Vec<u8>,
    /// The place that the thread is in. Those in its body are ordinary code.
    current: Option<NonNull<SampleStatistics>>,
    /// The statement that has just run, and so is to be left.
    has_run: bool,
}

thread_local! {
    static SAMPLER: RefCell<LoopSampler> = RefCell::default();
}

/// A place in the source: whether its samples are all ranks', its file, and its tag or line.
struct SampledPlace<'a>(c_int, &'a [u8], &'a [u8]);

impl LoopSampler {
    fn find(&mut self, SampledPlace(is_global, file, tag): &SampledPlace) -> NonNull<SampleStatistics> {
        self.name.clear();
        [b"sample ", &[(*is_global != 0).into()][..], file, b"\0", tag]
            .iter()
            .for_each(|it| self.name.extend(*it));
        self.places.get(&self.name).copied().unwrap_or_else(|| {
            let samples = match is_global {
                0 => NonNull::from(Box::leak(Box::default())),
                _ => shared(&self.name),
            };
            self.places.insert(self.name.clone(), samples);
            samples
        })
    }

    /// The samples of the place, if the thread is in it.
    fn samples(&mut self, place: &SampledPlace) -> Option<&mut SampleStatistics> {
        let mut found = self.current.filter(|&current| current == self.find(place))?;
        // SAFETY: they are never freed, and only the rank that has the turn uses shared ones.
        Some(unsafe { found.as_mut() })
    }

    fn enter(&mut self, place: &SampledPlace, iterations: c_int, threshold: f64) {
        if !process::is_rank() || clock::is_sampling() || self.samples(place).is_some() {
            return;
        }
        clock::measure(false);
        self.current = Some(self.find(place));
        let (samples, iterations) = (self.samples(place).expect("it is current"), f64::from(iterations));
        let fault = if iterations <= 0.0 && threshold <= 0.0 {
            "needs a positive number of iterations or a positive threshold"
        } else if samples.count > 0.0 && (samples.iterations, samples.threshold) != (iterations, threshold) {
            "was reached again with other iterations or another threshold"
        } else {
            (samples.iterations, samples.threshold) = (iterations, threshold);
            return;
        };
        let [file, tag] = [place.1, place.2].map(String::from_utf8_lossy);
        client::abort(1, &format!("the SMPI_SAMPLE at {} {fault}", format!("{file} {tag}").trim_end()));
    }

    fn leave(&mut self, seconds: f64) {
        self.current = None;
        clock::execute(ChargedWork::Real(seconds));
        clock::measure(true);
    }

    /// Ends the sample that is being timed, if it is this place's.
    fn time(&mut self, place: &SampledPlace) -> Option<(f64, SampleStatistics)> {
        let samples = self.samples(place)?;
        let seconds = clock::end_sample()?;
        samples.add(seconds);
        Some((seconds, *samples))
    }

    fn runs_trip(&mut self, place: &SampledPlace, trips: c_int) -> bool {
        let Some(&mut samples) = self.samples(place) else { return true };
        match samples.loop_needs_more() {
            true => clock::begin_sample(),
            false => self.leave(samples.mean() * f64::from(trips)),
        }
        self.current.is_some()
    }

    fn runs_statement(&mut self, place: &SampledPlace) -> bool {
        if std::mem::take(&mut self.has_run) {
            return false;
        }
        let Some(&mut samples) = self.samples(place) else { return true };
        match samples.statement_needs_more() {
            true => clock::begin_sample(),
            false => self.leave(samples.mean()),
        }
        self.current.is_some()
    }
}

/// # Safety
/// Both are C strings or null.
unsafe fn in_loop<T>(
    (is_global, file, tag): (c_int, *const c_char, *const c_char),
    action: impl FnOnce(&mut LoopSampler, &SampledPlace) -> T,
) -> T {
    // SAFETY: the caller's promise.
    let place = unsafe { SampledPlace(is_global, bytes(file), bytes(tag)) };
    SAMPLER.with_borrow_mut(|sampler| action(sampler, &place))
}

/// # Safety
/// `file` is a C string or null.
unsafe fn in_statement<T>(
    (is_global, file, line): (c_int, *const c_char, c_int),
    action: impl FnOnce(&mut LoopSampler, &SampledPlace) -> T,
) -> T {
    let line = format!("line {line}");
    // SAFETY: the caller's promise.
    let place = SampledPlace(is_global, unsafe { bytes(file) }, line.as_bytes());
    SAMPLER.with_borrow_mut(|sampler| action(sampler, &place))
}

type SharedText = *const c_char;

#[unsafe(no_mangle)]
unsafe extern "C" fn smpi_sample_1(
    global: c_int,
    file: SharedText,
    tag: SharedText,
    iterations: c_int,
    threshold: f64,
) {
    // SAFETY: the texts are the caller's, as in each function below.
    unsafe { in_loop((global, file, tag), |sampler, place| sampler.enter(place, iterations, threshold)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn smpi_sample_2(global: c_int, file: SharedText, tag: SharedText, trips: c_int) -> c_int {
    // SAFETY: as above.
    unsafe { in_loop((global, file, tag), |sampler, place| sampler.runs_trip(place, trips).into()) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn smpi_sample_3(global: c_int, file: SharedText, tag: SharedText) {
    // SAFETY: as above.
    unsafe { in_loop((global, file, tag), |sampler, place| _ = sampler.time(place)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn smpi_sample_cond(
    global: c_int,
    file: SharedText,
    tag: SharedText,
    iterations: c_int,
    threshold: f64,
    trips: c_int,
) -> c_int {
    // SAFETY: as above.
    unsafe {
        smpi_sample_1(global, file, tag, iterations, threshold);
        smpi_sample_2(global, file, tag, trips)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn smpi_sample_iter(global: c_int, file: SharedText, tag: SharedText) {
    // SAFETY: as above.
    unsafe { smpi_sample_3(global, file, tag) }
}

/// After the last trip, or a `break` from one.
#[unsafe(no_mangle)]
unsafe extern "C" fn smpi_sample_exit(
    global: c_int,
    file: SharedText,
    tag: SharedText,
    trips: c_int,
) -> c_int {
    let exit = |sampler: &mut LoopSampler, place: &SampledPlace| {
        sampler.time(place);
        if let Some(&mut samples) = sampler.samples(place) {
            sampler.leave(samples.mean() * f64::from(trips));
        }
    };
    // SAFETY: as above.
    unsafe { in_loop((global, file, tag), exit) };
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn smpi_sample_statement_1(
    global: c_int,
    file: SharedText,
    line: c_int,
    iterations: c_int,
    threshold: f64,
) {
    // SAFETY: as above.
    unsafe {
        in_statement((global, file, line), |sampler, place| sampler.enter(place, iterations, threshold))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn smpi_sample_statement_2(global: c_int, file: SharedText, line: c_int) -> c_int {
    // SAFETY: as above.
    unsafe { in_statement((global, file, line), |sampler, place| sampler.runs_statement(place).into()) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn smpi_sample_statement_3(global: c_int, file: SharedText, line: c_int) {
    let end = |sampler: &mut LoopSampler, place: &SampledPlace| {
        sampler.has_run = true;
        if let Some((seconds, samples)) = sampler.time(place) {
            sampler.leave(if samples.statement_needs_more() { seconds } else { samples.mean() });
        }
    };
    // SAFETY: as above.
    unsafe { in_statement((global, file, line), end) }
}
