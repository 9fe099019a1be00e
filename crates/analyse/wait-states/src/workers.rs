//! The processes that share a pass. Each has some consecutive shards, and all take the same steps in the same order.
//!
//! What a shard does never depends on who has the others, so any number of workers give the same result as one.

use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Up to 16,384 ranks are split into this many shards, and more into larger numbers up to the second.
const SHARDS: (usize, usize) = (64, 1024);
const RANKS_A_SHARD: usize = 256;

/// How a job's ranks are split. It does not depend on the machine, so neither do the results.
#[derive(Clone, Copy)]
pub struct ShardLayout {
    ranks: usize,
    pub(crate) shift: u32,
}

impl ShardLayout {
    pub fn of(ranks: usize) -> Self {
        let len = ranks.div_ceil(SHARDS.0).min(RANKS_A_SHARD).max(ranks.div_ceil(SHARDS.1));
        Self { ranks, shift: len.next_power_of_two().ilog2() }
    }

    /// No more workers than this have anything to do.
    pub fn shards(self) -> usize {
        self.ranks.div_ceil(1 << self.shift)
    }

    /// Indices into the run's ranks.
    pub fn ranks_of(self, shard: usize) -> Range<usize> {
        self.ranks.min(shard << self.shift)..self.ranks.min((shard + 1) << self.shift)
    }

    pub fn shards_of(self, worker: usize, workers: usize) -> Range<usize> {
        worker * self.shards() / workers..(worker + 1) * self.shards() / workers
    }
}

/// Carries bytes between workers.
pub trait WorkerLink: Sync {
    /// Gives each other worker its element of `outgoing`, and returns what each has given this one.
    fn all_to_all(&self, outgoing: Vec<Vec<u8>>) -> Vec<Vec<u8>>;
}

/// One worker's view of all. With a link, rayon's pool must have one thread, so that steps keep their order.
#[derive(Clone, Copy)]
pub struct Workers<'a> {
    pub index: usize,
    pub count: usize,
    link: Option<&'a dyn WorkerLink>,
}

impl<'a> Workers<'a> {
    pub const ALONE: Self = Self { index: 0, count: 1, link: None };

    pub fn new(index: usize, count: usize, link: &'a dyn WorkerLink) -> Self {
        Self { index, count, link: (count > 1).then_some(link) }
    }

    pub(crate) fn others(self) -> impl Iterator<Item = usize> + use<> {
        let Self { index, count, .. } = self;
        (0..count).filter(move |&other| other != index)
    }

    pub(crate) fn parcels(self) -> Parcels<'a> {
        Parcels { workers: self, outgoing: vec![Vec::new(); self.link.map_or(0, |_| self.count)] }
    }

    /// The values of all workers, in their order.
    pub fn all_gather<T: Serialize + DeserializeOwned>(self, own: T) -> Vec<T> {
        let mut parcels = self.parcels();
        parcels.put_for_all(&own);
        parcels.exchange().take_from_all(own)
    }

    /// Has the first worker make one value of those of all, and gives that to each.
    pub fn all_reduce<T, R>(self, own: T, reduce: impl FnOnce(Vec<T>) -> R) -> R
    where
        T: Serialize + DeserializeOwned,
        R: Serialize + DeserializeOwned,
    {
        let (mut to_first, mut to_all) = (self.parcels(), self.parcels());
        if self.index != 0 {
            to_first.put(0, &own);
            to_first.exchange();
            return to_all.exchange().take(0);
        }
        let result = reduce(to_first.exchange().take_from_all(own));
        to_all.put_for_all(&result);
        to_all.exchange();
        result
    }
}

/// What one step sends to each other worker. It is taken out in the order in which it was put in.
pub(crate) struct Parcels<'a> {
    workers: Workers<'a>,
    outgoing: Vec<Vec<u8>>,
}

impl<'a> Parcels<'a> {
    pub fn bytes(&mut self, worker: usize) -> &mut Vec<u8> {
        &mut self.outgoing[worker]
    }

    pub fn put(&mut self, worker: usize, value: &impl Serialize) {
        let bytes = std::mem::take(&mut self.outgoing[worker]);
        self.outgoing[worker] = postcard::to_extend(value, bytes).expect("every list has a length");
    }

    pub fn put_for_all(&mut self, value: &impl Serialize) {
        self.workers.others().for_each(|worker| self.put(worker, value));
    }

    pub fn exchange(self) -> ReceivedParcels<'a> {
        let incoming = self.workers.link.map_or_else(Vec::new, |link| link.all_to_all(self.outgoing));
        ReceivedParcels { workers: self.workers, taken: vec![0; incoming.len()], incoming }
    }
}

pub(crate) struct ReceivedParcels<'a> {
    workers: Workers<'a>,
    incoming: Vec<Vec<u8>>,
    taken: Vec<usize>,
}

impl ReceivedParcels<'_> {
    pub fn take<T: DeserializeOwned>(&mut self, worker: usize) -> T {
        let bytes = &self.incoming[worker];
        let (value, rest) =
            postcard::take_from_bytes(&bytes[self.taken[worker]..]).expect("all workers are one program");
        self.taken[worker] = bytes.len() - rest.len();
        value
    }

    pub fn take_from_all<T: DeserializeOwned>(&mut self, own: T) -> Vec<T> {
        let mut all: Vec<_> = self.workers.others().map(|worker| self.take(worker)).collect();
        all.insert(self.workers.index, own);
        all
    }

    /// By worker: what has not been taken.
    pub fn rest(&self) -> impl Iterator<Item = &[u8]> {
        self.incoming.iter().zip(&self.taken).map(|(bytes, &taken)| &bytes[taken..])
    }
}
