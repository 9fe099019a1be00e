//! One rank's waits, summed by pattern, site and cause.

use rankscope_format::{SiteId, WorldRank};
use rustc_hash::FxHashMap;

use crate::world::World;
use crate::{Pattern, Wait, WaitTotal};

/// Any rank may be the last to reach any collective, so rows could grow with the square of the ranks.
/// All ranks together name about this many causes, and each may name at least `LEAST_ROWS`.
const ROWS: usize = 1 << 20;
const LEAST_ROWS: usize = 32;

type Key = (Pattern, SiteId, Option<(WorldRank, SiteId)>);

#[derive(Default)]
pub struct WaitTotals {
    rows: FxHashMap<Key, WaitTotal>,
    /// The rows that name a cause.
    named: usize,
}

fn key(row: &WaitTotal) -> Key {
    (row.pattern, row.site, row.cause)
}

impl WaitTotals {
    #[inline]
    pub fn add(&mut self, wait: &Wait, world: &World) {
        self.merge(WaitTotal {
            rank: wait.call.rank,
            pattern: wait.pattern,
            site: wait.call.site,
            cause: Some((wait.cause.rank, wait.cause.site)),
            count: 1,
            time: wait.length(),
            worst: wait.length(),
            worst_at: wait.call.enter,
        });
        if self.named > LEAST_ROWS && self.named * world.run.ranks.len() > ROWS {
            self.fold_smallest();
        }
    }

    #[inline]
    fn merge(&mut self, more: WaitTotal) {
        let row = self.rows.entry(key(&more)).and_modify(|row| {
            row.count += more.count;
            row.time += more.time;
            if more.worst > row.worst {
                (row.worst, row.worst_at) = (more.worst, more.worst_at);
            }
        });
        row.or_insert_with(|| {
            self.named += usize::from(more.cause.is_some());
            more
        });
    }

    #[cold]
    fn fold_smallest(&mut self) {
        let mut named: Vec<_> = self.rows.values().filter(|row| row.cause.is_some()).copied().collect();
        named.sort_unstable_by_key(|row| (row.time, key(row)));
        for row in &named[..named.len() / 2] {
            self.rows.remove(&key(row));
            self.named -= 1;
            self.merge(WaitTotal { cause: None, ..*row });
        }
    }

    pub fn into_rows(self) -> Vec<WaitTotal> {
        let mut rows: Vec<_> = self.rows.into_values().collect();
        rows.sort_unstable_by_key(key);
        rows
    }
}
