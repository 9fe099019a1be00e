//! The passes over a run in their order. While a batch of rounds is read, the one before is recorded and observed.

use std::ops::Range;
use std::time::{Duration, Instant};

use rankscope_format::Run;

use crate::delay::{self, DelayRecorder, LateWorkSums, SpillFile};
use crate::forward_pass::{ForwardPass, PassTuning};
use crate::observer_batch::ObserverBatches;
use crate::pass_context::{PassContext, PassPurpose, outline};
use crate::rank_sums::{self, WorkerSums};
use crate::workers::Workers;
use crate::{ClockAlignment, Error, ObservedStreams, Observer, WaitAnalysis, clocks, summary};

/// Roughly where the passes end, as shares of the whole work.
const ALIGNED: f64 = 0.35;
const SWEPT: f64 = 0.87;
const PROGRESS_EVERY: Duration = Duration::from_millis(50);

/// `beside` runs on the pool during the backward pass, which takes one core.
pub fn analyse(
    run: &Run,
    observer: &mut dyn Observer,
    tuning: PassTuning,
    beside: impl FnOnce(&ClockAlignment) + Send,
) -> Result<WaitAnalysis, Error> {
    let (sums, spill) = sweep((run, Workers::ALONE), observer, tuning, SpillFile::new(tuning.spill_after))?;
    let clocks = sums.clocks.clone();
    rayon::in_place_scope(|scope| {
        scope.spawn(|_| beside(&clocks));
        conclude(run, vec![(sums, spill)], observer, tuning)
    })
}

/// One worker's part: all but the backward pass and the summary.
pub fn sweep(
    share: (&Run, Workers),
    observer: &mut dyn Observer,
    tuning: PassTuning,
    spill: SpillFile,
) -> Result<(WorkerSums, SpillFile), Error> {
    let (clocks, pass, aligned) = align(share, None, observer, tuning)?;
    let (mut forward, mut recorder) = (ForwardPass::new(&pass, tuning), DelayRecorder::new(&pass, spill)?);
    follow(&mut forward, observer, aligned..SWEPT, |forward| {
        recorder.take(forward);
        let (read, recorded) = rayon::join(|| forward.round_batch(), || recorder.advance(false));
        read?;
        recorded
    })?;
    recorder.take(&mut forward);
    recorder.advance(true)?;
    let (shards, ranks) = rank_sums::of(forward, &recorder.histories);
    Ok((
        WorkerSums { clocks, shards, ranks, late_work: recorder.late_work, record_ends: Vec::new() },
        recorder.spill,
    ))
}

/// Makes the result of what all workers have found, in their order.
pub fn conclude(
    run: &Run,
    parts: Vec<(WorkerSums, SpillFile)>,
    observer: &mut dyn Observer,
    tuning: PassTuning,
) -> Result<WaitAnalysis, Error> {
    let (clocks, mut late_work) = (parts[0].0.clocks.clone(), LateWorkSums::default());
    let (mut shards, mut ranks, mut spills) = (Vec::new(), Vec::new(), Vec::new());
    for (sums, spill) in parts {
        shards.extend(sums.shards);
        ranks.extend(sums.ranks);
        late_work.merge(sums.late_work);
        spills.push(spill);
    }
    let (outlines, corrections) = (outline(run, Workers::ALONE), clocks.corrections.clone());
    let pass = PassContext::new(
        (run, Workers::ALONE),
        outlines,
        PassPurpose::Waits,
        corrections,
        observer.streams(),
    );
    let blame = delay::blame(&pass, &ranks, spills, observer, SWEPT)?;
    observer.progress(1.0);
    let trace = summary::summarise(&pass, (shards, ranks), blame, tuning.stretches.map(|it| it.share));
    Ok(WaitAnalysis { clocks, late_work: late_work.into_rows(), ..trace })
}

pub fn stream(
    run: &Run,
    clocks: Option<&ClockAlignment>,
    observer: &mut dyn Observer,
    tuning: PassTuning,
) -> Result<(), Error> {
    let (_, pass, aligned) = align((run, Workers::ALONE), clocks, observer, tuning)?;
    follow(&mut ForwardPass::new(&pass, tuning), observer, aligned..1.0, |forward| {
        forward.shards.iter_mut().for_each(|shard| shard.output.decided.clear());
        Ok(forward.round_batch()?)
    })
}

/// Aligns the clocks unless they are `known`. Also returns the share of the work that it was.
fn align<'a>(
    (run, workers): (&'a Run, Workers<'a>),
    known: Option<&ClockAlignment>,
    observer: &mut dyn Observer,
    tuning: PassTuning,
) -> Result<(ClockAlignment, PassContext<'a>, f64), Error> {
    let ranks = outline(run, workers);
    let share = if clocks::count(&ranks) > 1 && known.is_none() { ALIGNED } else { 0.0 };
    let align = || clocks::align((run, workers), &ranks, tuning, |done| observer.progress(done * share));
    let clocks = known.cloned().map_or_else(align, Ok)?;
    observer.clocks(&clocks);
    let pass = PassContext::new(
        (run, workers),
        ranks,
        PassPurpose::Waits,
        clocks.corrections.clone(),
        observer.streams(),
    );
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
