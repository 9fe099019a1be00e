//! How shards hand notes to each other between the steps of a round.

use rankscope_format::Nanos;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::pass_context::PassContext;
use crate::workers::{Parcels, ReceivedParcels};

/// One box for each shard: before [`send`] the notes to it, and after [`receive`] the notes from it.
pub struct ShardMailboxes<T> {
    boxes: Vec<Vec<T>>,
}

impl<T> ShardMailboxes<T> {
    pub fn new(shards: usize) -> Self {
        Self { boxes: (0..shards).map(|_| Vec::new()).collect() }
    }

    #[inline(always)]
    pub fn post(&mut self, shard: usize, note: T) {
        self.boxes[shard].push(note);
    }

    /// Like [`Self::post`], for a note that is too large to move: it is built, and can be amended, in place.
    #[inline(always)]
    pub fn post_with(&mut self, shard: usize, note: impl FnMut() -> T) -> &mut T {
        let notes = &mut self.boxes[shard];
        let index = notes.len();
        notes.resize_with(index + 1, note);
        &mut notes[index]
    }

    /// Takes out every note, by sender and then in the order of posting.
    pub fn receive(&mut self, mut take: impl FnMut(T)) {
        for notes in &mut self.boxes {
            let len = notes.len();
            for note in notes.drain(..) {
                take(note);
            }
            trim(notes, len);
        }
    }
}

/// A burst between each pair of shards in turn must not leave its memory with all of them.
fn trim<T>(notes: &mut Vec<T>, used: usize) {
    if notes.capacity() > 8 * used + 256 {
        notes.shrink_to(2 * used);
    }
}

/// Hands over the notes between this worker's shards, and packs those for the shards of others.
pub fn send<S, T: Serialize>(
    pass: &PassContext,
    parcels: &mut Parcels,
    shards: &mut [S],
    mail: impl Fn(&mut S) -> &mut ShardMailboxes<T>,
) {
    let first = pass.own_shards.start;
    for high in 1..shards.len() {
        let (lower, rest) = shards.split_at_mut(high);
        for (low, shard) in lower.iter_mut().enumerate() {
            std::mem::swap(&mut mail(shard).boxes[first + high], &mut mail(&mut rest[0]).boxes[first + low]);
        }
    }
    for worker in pass.workers.others() {
        for (shard, from) in shards.iter_mut().zip(first..) {
            for to in pass.layout.shards_of(worker, pass.workers.count) {
                let notes = &mut mail(shard).boxes[to];
                if !notes.is_empty() {
                    parcels.put(worker, &Some((from, to, &*notes)));
                    notes.clear();
                }
            }
        }
        parcels.put(worker, &None::<()>);
    }
}

/// Unpacks what other workers' [`send`] has packed.
pub fn receive<S, T: DeserializeOwned>(
    pass: &PassContext,
    parcels: &mut ReceivedParcels,
    shards: &mut [S],
    mail: impl Fn(&mut S) -> &mut ShardMailboxes<T>,
) {
    for worker in pass.workers.others() {
        while let Some((from, to, notes)) = parcels.take::<Option<(usize, usize, _)>>(worker) {
            mail(&mut shards[to - pass.own_shards.start]).boxes[from] = notes;
        }
    }
}

/// What other shards have sent to one, held until the pass reaches its time.
pub struct ShardInbox<T> {
    held: Vec<(Nanos, T)>,
    spare: Vec<(Nanos, T)>,
    /// The time of each note that is due, its box and its place there.
    order: Vec<(Nanos, u32, u32)>,
}

impl<T> Default for ShardInbox<T> {
    fn default() -> Self {
        Self { held: Vec::new(), spare: Vec::new(), order: Vec::new() }
    }
}

impl<T> ShardInbox<T> {
    /// Passes on the notes that are due by `frontier`, by time and then in the order of their posting.
    pub fn deliver(
        &mut self,
        mail: &mut ShardMailboxes<(Nanos, T)>,
        frontier: Nanos,
        mut take: impl FnMut(&T),
    ) where
        T: Copy,
    {
        // The notes stay where they are; those held back go first, as one more box.
        mail.boxes.insert(0, std::mem::take(&mut self.held));
        for (from, notes) in (0..).zip(&mail.boxes) {
            for (index, note) in (0..).zip(notes) {
                if note.0 <= frontier {
                    self.order.push((note.0, from, index));
                } else {
                    self.spare.push(*note);
                }
            }
        }
        // A stable sort, which also makes use of each rank's notes being in order already.
        self.order.sort_by_key(|&(time, ..)| time);
        for (_, from, index) in self.order.drain(..) {
            take(&mail.boxes[from as usize][index as usize].1);
        }
        for notes in &mut mail.boxes {
            let len = notes.len();
            notes.clear();
            trim(notes, len);
        }
        self.held = std::mem::replace(&mut self.spare, mail.boxes.remove(0));
    }
}
