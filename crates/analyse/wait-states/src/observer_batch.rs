//! Events, messages and waits on their way to an [`Observer`].
//!
//! The forward pass runs on many threads, and an observer on one. So each shard of ranks collects what it finds in a
//! buffer. The buffers are swapped out between batches of rounds, and delivered while the pass goes on.

use std::io;

use rankscope_format::{Event, Nanos, Op, WorldRank};

use crate::forward_pass::ForwardPass;
use crate::{MatchedMessage, Observer, RmaEpoch, Wait};

/// What one shard of ranks has found for the observer.
#[derive(Default)]
pub struct ObserverBatch {
    /// Each without its ops, and with their number. One list of ops spares an allocation for each event.
    events: Vec<(WorldRank, Event, usize)>,
    ops: Vec<Op>,
    pub messages: Vec<MatchedMessage>,
    pub epochs: Vec<RmaEpoch>,
    waits: Vec<Wait>,
}

impl ObserverBatch {
    /// `enter` and `exit` are the event's, on the aligned clock.
    pub fn add_event(&mut self, rank: WorldRank, event: &Event, enter: Nanos, exit: Nanos) {
        self.events.push((rank, Event { enter, exit, ops: Vec::new(), ..*event }, event.ops.len()));
        self.ops.extend_from_slice(&event.ops);
    }
}

/// The buffers of all shards that are being delivered.
#[derive(Default)]
pub struct ObserverBatches(Vec<ObserverBatch>);

impl ObserverBatches {
    /// Takes those of the last batch of rounds, in exchange for the ones that have been delivered.
    pub fn collect(&mut self, forward: &mut ForwardPass) {
        self.0.resize_with(forward.shards.len(), ObserverBatch::default);
        for (observer_batch, shard) in self.0.iter_mut().zip(&mut forward.shards) {
            std::mem::swap(observer_batch, &mut shard.output.observer_batch);
            if forward.pass.streams.waits {
                observer_batch.waits.extend(shard.output.decided.waits.iter().map(|found| found.wait));
            }
        }
    }

    pub fn deliver(&mut self, observer: &mut dyn Observer) -> io::Result<()> {
        let mut whole = Event::default();
        for ObserverBatch { events, ops, .. } in &mut self.0 {
            let mut ops = ops.drain(..);
            for (rank, event, len) in events.drain(..) {
                whole.ops.clear();
                whole.ops.extend(ops.by_ref().take(len));
                whole = Event { ops: whole.ops, ..event };
                observer.event(rank, &whole)?;
            }
        }
        for ObserverBatch { messages, epochs, waits, .. } in &mut self.0 {
            messages.drain(..).try_for_each(|message| observer.message(&message))?;
            epochs.drain(..).try_for_each(|epoch| observer.epoch(&epoch))?;
            waits.drain(..).try_for_each(|wait| observer.wait(&wait))?;
        }
        Ok(())
    }
}
