//! What a leg has found for the observer.

use std::io;

use rankscope_format::{Event, Nanos, Op, WorldRank};

use crate::sweep::Sweep;
use crate::{Epoch, Message, Observer, Wait};

/// One shard's part.
#[derive(Default)]
pub struct Parcel {
    /// Each without its ops, and with their number. One list of ops spares an allocation for each event.
    events: Vec<(WorldRank, Event, usize)>,
    ops: Vec<Op>,
    pub messages: Vec<Message>,
    pub epochs: Vec<Epoch>,
    waits: Vec<Wait>,
}

impl Parcel {
    /// `enter` and `exit` are the event's, on the aligned clock.
    pub fn add_event(&mut self, rank: WorldRank, event: &Event, enter: Nanos, exit: Nanos) {
        self.events.push((rank, Event { enter, exit, ops: Vec::new(), ..*event }, event.ops.len()));
        self.ops.extend_from_slice(&event.ops);
    }
}

/// The parcels of one leg, apart from the sweep so that it can go on to the next.
#[derive(Default)]
pub struct Parcels(Vec<Parcel>);

impl Parcels {
    /// Takes those of the last leg, in exchange for the ones that have been delivered.
    pub fn collect(&mut self, sweep: &mut Sweep) {
        self.0.resize_with(sweep.shards.len(), Parcel::default);
        for (parcel, shard) in self.0.iter_mut().zip(&mut sweep.shards) {
            std::mem::swap(parcel, &mut shard.output.parcel);
            if sweep.world.streams.waits {
                parcel.waits.extend(shard.output.decided.waits.iter().map(|found| found.wait));
            }
        }
    }

    pub fn deliver(&mut self, observer: &mut dyn Observer) -> io::Result<()> {
        let mut whole = Event::default();
        for Parcel { events, ops, .. } in &mut self.0 {
            let mut ops = ops.drain(..);
            for (rank, event, len) in events.drain(..) {
                whole.ops.clear();
                whole.ops.extend(ops.by_ref().take(len));
                whole = Event { ops: whole.ops, ..event };
                observer.event(rank, &whole)?;
            }
        }
        for Parcel { messages, epochs, waits, .. } in &mut self.0 {
            messages.drain(..).try_for_each(|message| observer.message(&message))?;
            epochs.drain(..).try_for_each(|epoch| observer.epoch(&epoch))?;
            waits.drain(..).try_for_each(|wait| observer.wait(&wait))?;
        }
        Ok(())
    }
}
