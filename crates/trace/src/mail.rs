//! How shards hand notes to each other between the steps of a round.

use rankscope_format::Nanos;

/// One box for each shard: before [`exchange`] the notes to it, and afterwards the notes from it.
pub struct Mail<T> {
    boxes: Vec<Vec<T>>,
}

impl<T> Mail<T> {
    pub fn new(shards: usize) -> Self {
        Self { boxes: (0..shards).map(|_| Vec::new()).collect() }
    }

    #[inline]
    pub fn post(&mut self, shard: usize, note: T) {
        self.boxes[shard].push(note);
    }

    /// Takes out every note, by sender and then in the order of posting.
    pub fn receive(&mut self, mut take: impl FnMut(T)) {
        for notes in &mut self.boxes {
            let len = notes.len();
            notes.drain(..).for_each(&mut take);
            // A burst between each pair of shards in turn must not leave its memory with all of them.
            if notes.capacity() > 8 * len + 256 {
                notes.shrink_to(2 * len);
            }
        }
    }
}

pub fn exchange<S, T>(shards: &mut [S], mail: impl Fn(&mut S) -> &mut Mail<T>) {
    for high in 1..shards.len() {
        let (lower, rest) = shards.split_at_mut(high);
        for (low, shard) in lower.iter_mut().enumerate() {
            std::mem::swap(&mut mail(shard).boxes[high], &mut mail(&mut rest[0]).boxes[low]);
        }
    }
}

/// Holds notes until their time has come.
pub struct Inbox<T> {
    held: Vec<(Nanos, T)>,
    spare: Vec<(Nanos, T)>,
    order: Vec<(Nanos, u32)>,
}

impl<T> Default for Inbox<T> {
    fn default() -> Self {
        Self { held: Vec::new(), spare: Vec::new(), order: Vec::new() }
    }
}

impl<T> Inbox<T> {
    /// Passes on the notes that are due by `frontier`, by time and then in the order of their posting.
    pub fn deliver(&mut self, mail: &mut Mail<(Nanos, T)>, frontier: Nanos, mut take: impl FnMut(&T))
    where
        T: Copy,
    {
        mail.receive(|note| self.held.push(note));
        for (index, note) in (0..).zip(&self.held) {
            if note.0 <= frontier {
                self.order.push((note.0, index));
            } else {
                self.spare.push(*note);
            }
        }
        // A stable sort, which also makes use of each rank's notes being in order already.
        self.order.sort_by_key(|&(time, _)| time);
        self.order.drain(..).for_each(|(_, index)| take(&self.held[index as usize].1));
        self.held.clear();
        std::mem::swap(&mut self.held, &mut self.spare);
    }
}
