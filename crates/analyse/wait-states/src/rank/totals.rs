//! One rank's waits, summed by pattern, site and cause.

use rankscope_format::{Nanos, SiteId, WorldRank};

use crate::pass_context::PassContext;
use crate::predicting_map::PredictingMap;
use crate::{Wait, WaitPattern, WaitTotal};

/// Any rank may be the last to reach any collective, so rows could grow with the square of the ranks.
/// All ranks together name about this many causes, and each may name at least `LEAST_ROWS`.
const ROWS: usize = 1 << 20;
const LEAST_ROWS: usize = 32;

type WaitKey = (WaitPattern, SiteId, Option<(WorldRank, SiteId)>);

#[derive(Clone, Copy, Default)]
struct WaitAccumulator {
    count: u64,
    time: Nanos,
    worst: Nanos,
    worst_at: Nanos,
}

#[derive(Default)]
pub struct WaitTotals {
    rows: PredictingMap<WaitKey, WaitAccumulator>,
    /// The rows that name a cause.
    named: usize,
}

impl WaitTotals {
    #[inline(always)]
    pub fn add(&mut self, wait: &Wait, pass: &PassContext) {
        let key = (wait.pattern, wait.call.site, Some((wait.cause.rank, wait.cause.site)));
        self.merge(
            key,
            WaitAccumulator {
                count: 1,
                time: wait.length(),
                worst: wait.length(),
                worst_at: wait.call.enter,
            },
        );
        if self.named > LEAST_ROWS && self.named * pass.ranks.len() > ROWS {
            self.fold_smallest();
        }
    }

    #[inline(always)]
    fn merge(&mut self, key: WaitKey, more: WaitAccumulator) {
        let row = self.rows.get_or_insert_with(key, WaitAccumulator::default);
        self.named += usize::from(row.count == 0 && key.2.is_some());
        row.count += more.count;
        row.time += more.time;
        if more.worst > row.worst {
            (row.worst, row.worst_at) = (more.worst, more.worst_at);
        }
    }

    #[cold]
    fn fold_smallest(&mut self) {
        let mut named: Vec<_> =
            self.rows.iter().filter(|(key, _)| key.2.is_some()).map(|(key, &sum)| (key, sum)).collect();
        named.sort_unstable_by_key(|&(key, sum)| (sum.time, key));
        let (folded, kept) = named.split_at(named.len() / 2);
        self.rows.retain(|&key, sum| key.2.is_none() || (sum.time, key) >= (kept[0].1.time, kept[0].0));
        self.named = kept.len();
        for &((pattern, site, _), sum) in folded {
            self.merge((pattern, site, None), sum);
        }
    }

    pub fn into_rows(self, rank: WorldRank) -> Vec<WaitTotal> {
        let rows = self.rows.iter().map(
            |((pattern, site, cause), &WaitAccumulator { count, time, worst, worst_at })| WaitTotal {
                rank,
                pattern,
                site,
                cause,
                count,
                time,
                worst,
                worst_at,
            },
        );
        let mut rows: Vec<_> = rows.collect();
        rows.sort_unstable_by_key(|row| (row.pattern, row.site, row.cause));
        rows
    }
}
