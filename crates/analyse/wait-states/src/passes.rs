//! The passes over a run in their order. While a batch of rounds is read, the one before is recorded and observed.

use std::ops::Range;
use std::time::{Duration, Instant};

use rankscope_format::Run;

use crate::forward_pass::{ForwardPass, PassTuning};
use crate::observer_batch::ObserverBatches;
use crate::pass_context::{PassContext, PassPurpose};
use crate::{ClockAlignment, Error, ObservedStreams, Observer, WaitAnalysis, clocks, delay, summary};

/// Roughly where the passes end, as shares of the whole work.
const ALIGNED: f64 = 0.35;
const SWEPT: f64 = 0.87;
const PROGRESS_EVERY: Duration = Duration::from_millis(50);

pub fn analyse(run: &Run, observer: &mut dyn Observer, tuning: PassTuning) -> Result<WaitAnalysis, Error> {
    let (clocks, pass, aligned) = align(run, observer, tuning)?;
    let (mut forward, mut recorder) =
        (ForwardPass::new(&pass, tuning), delay::DelayRecorder::new(&pass, tuning)?);
    follow(&mut forward, observer, aligned..SWEPT, |forward| {
        recorder.take(forward);
        let (read, recorded) = rayon::join(|| forward.round_batch(), || recorder.advance());
        read?;
        recorded
    })?;
    recorder.take(&mut forward);
    let (blame, late_work, histories) = recorder.finish(&forward, observer, SWEPT)?;
    observer.progress(1.0);
    Ok(WaitAnalysis { late_work, ..summary::summarise(forward, blame, &histories, clocks) })
}

pub fn stream(run: &Run, observer: &mut dyn Observer, tuning: PassTuning) -> Result<(), Error> {
    let (_, pass, aligned) = align(run, observer, tuning)?;
    follow(&mut ForwardPass::new(&pass, tuning), observer, aligned..1.0, |forward| {
        forward.shards.iter_mut().for_each(|shard| shard.output.decided.clear());
        Ok(forward.round_batch()?)
    })
}

/// Also returns the share of the work that it was.
fn align<'a>(
    run: &'a Run,
    observer: &mut dyn Observer,
    tuning: PassTuning,
) -> Result<(ClockAlignment, PassContext<'a>, f64), Error> {
    let share = if clocks::count(run) > 1 { ALIGNED } else { 0.0 };
    let clocks = clocks::align(run, tuning, |done| observer.progress(done * share))?;
    observer.clocks(&clocks);
    let pass = PassContext::new(run, PassPurpose::Waits, clocks.corrections.clone(), observer.streams());
    Ok((clocks, pass, share))
}

/// Takes the forward pass to the end with `round_batch` on the pool, and serves the observer on this thread meanwhile.
fn follow<'a>(
    forward: &mut ForwardPass<'a>,
    observer: &mut dyn Observer,
    shares: Range<f64>,
    mut round_batch: impl FnMut(&mut ForwardPass<'a>) -> Result<(), Error> + Send,
) -> Result<(), Error> {
    let ObservedStreams { events, messages, epochs, waits, .. } = forward.pass.streams;
    let (is_observed, mut observer_batches) =
        (events || messages || epochs || waits, ObserverBatches::default());
    while !forward.is_over() {
        let (began, mut swept) = (Instant::now(), Ok(()));
        let delivered = rayon::in_place_scope(|scope| {
            scope.spawn(|_| {
                swept = round_batch(forward);
                // Waking the calling thread takes a while, and here it would only tell the progress.
                while swept.is_ok() && !is_observed && !forward.is_over() && began.elapsed() < PROGRESS_EVERY
                {
                    swept = round_batch(forward);
                }
            });
            observer_batches.deliver(observer)
        });
        delivered.map_err(Error::Observer).and(swept)?;
        observer_batches.collect(forward);
        observer.progress(shares.start + forward.done() * (shares.end - shares.start));
    }
    observer_batches.deliver(observer).map_err(Error::Observer)
}
