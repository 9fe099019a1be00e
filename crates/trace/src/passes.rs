//! The passes over a run in their order. While a leg is swept, the one before is recorded and observed.

use std::ops::Range;
use std::time::{Duration, Instant};

use rankscope_format::Run;

use crate::parcel::Parcels;
use crate::sweep::{Sweep, Tuning};
use crate::world::{Purpose, World};
use crate::{Clocks, Error, Observer, Streams, Trace, clocks, delay, summary};

/// Roughly where the passes end, as shares of the whole work.
const ALIGNED: f64 = 0.35;
const SWEPT: f64 = 0.87;
const PROGRESS_EVERY: Duration = Duration::from_millis(50);

pub fn analyse(run: &Run, observer: &mut dyn Observer, tuning: Tuning) -> Result<Trace, Error> {
    let (clocks, world, aligned) = align(run, observer, tuning)?;
    let (mut sweep, mut recorder) = (Sweep::new(&world, tuning), delay::Recorder::new(&world, tuning));
    follow(&mut sweep, observer, aligned..SWEPT, |sweep| {
        recorder.take(sweep);
        let (read, recorded) = rayon::join(|| sweep.leg(), || recorder.advance());
        read?;
        recorded
    })?;
    recorder.take(&mut sweep);
    let (blame, histories) = recorder.finish(&sweep, observer, SWEPT)?;
    observer.progress(1.0);
    Ok(summary::summarise(sweep, blame, &histories, clocks))
}

pub fn stream(run: &Run, observer: &mut dyn Observer, tuning: Tuning) -> Result<(), Error> {
    let (_, world, aligned) = align(run, observer, tuning)?;
    follow(&mut Sweep::new(&world, tuning), observer, aligned..1.0, |sweep| {
        sweep.shards.iter_mut().for_each(|shard| shard.output.decided.clear());
        Ok(sweep.leg()?)
    })
}

/// Also returns the share of the work that it was.
fn align<'a>(
    run: &'a Run,
    observer: &mut dyn Observer,
    tuning: Tuning,
) -> Result<(Clocks, World<'a>, f64), Error> {
    let share = if clocks::count(run) > 1 { ALIGNED } else { 0.0 };
    let clocks = clocks::align(run, tuning, |done| observer.progress(done * share))?;
    observer.clocks(&clocks);
    let world = World::new(run, Purpose::Waits, clocks.corrections.clone(), observer.streams());
    Ok((clocks, world, share))
}

/// Sweeps to the end with `leg` on the pool, and serves the observer on this thread meanwhile.
fn follow<'a>(
    sweep: &mut Sweep<'a>,
    observer: &mut dyn Observer,
    shares: Range<f64>,
    mut leg: impl FnMut(&mut Sweep<'a>) -> Result<(), Error> + Send,
) -> Result<(), Error> {
    let Streams { events, messages, epochs, waits, .. } = sweep.world.streams;
    let (is_observed, mut parcels) = (events || messages || epochs || waits, Parcels::default());
    while !sweep.is_over() {
        let (began, mut swept) = (Instant::now(), Ok(()));
        let delivered = rayon::in_place_scope(|scope| {
            scope.spawn(|_| {
                swept = leg(sweep);
                // Waking the calling thread takes a while, and here it would only tell the progress.
                while swept.is_ok() && !is_observed && !sweep.is_over() && began.elapsed() < PROGRESS_EVERY {
                    swept = leg(sweep);
                }
            });
            parcels.deliver(observer)
        });
        delivered.map_err(Error::Observer).and(swept)?;
        parcels.collect(sweep);
        observer.progress(shares.start + sweep.done() * (shares.end - shares.start));
    }
    parcels.deliver(observer).map_err(Error::Observer)
}
