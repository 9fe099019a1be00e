//! Initialising and finalising, by either model, aborting, and `MPI_Pcontrol`.

use rankscope_mpi_spec::Action;

use crate::call::InterceptedCall;
use crate::library::WorldModel;
use crate::recorder::{Recorder, add_world};
use crate::spec::ArgumentIndex;
use crate::{sampler_hints, transport};

/// What the call makes or ends.
fn world_of(call: &InterceptedCall) -> Option<WorldModel> {
    match call.spec().action {
        Action::Init | Action::Finalize => Some(WorldModel::Comm),
        _ => call.handle_in(call.spec().session, 0).map(WorldModel::Session),
    }
}

pub fn init(call: &mut InterceptedCall) {
    call.before(|recorder, _| recorder.initializing = true);
    let own_threads = call.thread.keeping_errno(sampler_hints::threads);
    call.forward();
    call.thread
        .keeping_errno(|| sampler_hints::add_library_threads(&call.tool.shared.sampler_hints, &own_threads));
    let world = call.succeeded().then(|| world_of(call)).flatten();
    call.tool.guarded(call.thread, |recorder| {
        world.into_iter().for_each(|world| add_world(recorder, call.tool, world));
        recorder.initializing = false;
    });
    // Opening the run is our time, and is not to pass for the program's computation.
    call.stop_clock();
    call.after_success(|outcome| {
        let exit = outcome.stamp?.exit;
        outcome.write();
        outcome.journal.enter_span(exit);
        let Recorder { marks, journal, .. } = &mut **outcome;
        journal.write_skipped(marks, exit);
        Some(())
    });
}

pub fn finalize(call: &mut InterceptedCall) {
    let world = world_of(call);
    let last_sample = |recorder: &mut _| transport::sample(recorder, call.tool, 0, true);
    let samples =
        (world == Some(WorldModel::Comm)).then(|| call.tool.guarded(call.thread, last_sample)?).flatten();
    let is_last = call.before(|recorder, call| {
        let is_last = world.is_some() && recorder.worlds == world.as_slice();
        if is_last {
            let now = call.entered().unwrap_or_else(|| call.tool.clock.ticks());
            resume(recorder, now);
            recorder.journal.leave_span(now);
            call.thread.finalizing_since.set(Some(now));
        }
        is_last
    });
    call.forward();
    call.thread.finalizing_since.take().into_iter().for_each(|since| call.begin_no_earlier(since));
    call.after_success(|outcome| {
        outcome.worlds.retain(|&alive| Some(alive) != world);
        outcome.samples.extend(samples.unwrap_or_default());
        outcome.write();
        is_last.then(|| outcome.journal.finalized())
    });
}

pub fn abort(call: &mut InterceptedCall) {
    call.before(|recorder, call| call.stamp().map(|stamp| recorder.journal.abort(stamp)));
    call.forward();
    call.after_nothing();
}

/// Levels other than 0, 1 and 2 mean different things to different tools, and nothing to us.
pub fn pcontrol(call: &mut InterceptedCall) {
    let level = call.int(ArgumentIndex::FIRST);
    call.before(|_, _| ());
    call.forward();
    call.after(|outcome| {
        let stamp = outcome.stamp?;
        let stays_off = level == 0 || level != 1 && outcome.journal.is_paused();
        resume(outcome, stamp.enter);
        outcome.write();
        if level == 2 {
            outcome.journal.drain(false);
        }
        stays_off.then(|| outcome.journal.pause(stamp.site, stamp.thread, stamp.exit))
    });
}

/// Ends a pause. Receives that began in it enter the timeline now, so that later ones keep their order.
pub fn resume(Recorder { journal, requests, marks, .. }: &mut Recorder, now: u64) {
    journal.resume(now, |journal| {
        let pending = requests.unseen_receives().into_iter().filter_map(|request| {
            let id = journal.next_request()?;
            request.active.as_mut()?.id = Some(id);
            Some(request.operation.post(id))
        });
        pending.collect()
    });
    journal.write_skipped(marks, now);
}
