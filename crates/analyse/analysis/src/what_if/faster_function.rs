//! What a run's computation would take if some of its functions were faster, from its samples.
//!
//! A stretch of computation that holds several samples goes by those. A shorter one goes by the samples of all stretches
//! that lead up to the same call site: those of its own rank if they are enough, and else those of all ranks.

use rankscope_format::{Nanos, OpenError, Rank, Run, SiteId, WorldRank};
use rankscope_replay::ComputeEdit;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::code::CodeProfile;

const ENOUGH_IN_A_STRETCH: usize = 4;
const ENOUGH_AT_A_SITE: u64 = 10;

/// Some samples: their number, the time that they stand for, and what that becomes.
#[derive(Clone, Copy, Default)]
struct SampledWork {
    count: u64,
    before: f64,
    after: f64,
}

impl SampledWork {
    fn and(self, more: Self) -> Self {
        Self {
            count: self.count + more.count,
            before: self.before + more.before,
            after: self.after + more.after,
        }
    }

    fn factor(&self) -> f64 {
        if self.before > 0.0 { self.after / self.before } else { 1.0 }
    }
}

struct RankWork {
    /// In the order of time.
    samples: Vec<(Nanos, SampledWork)>,
    /// Those in short stretches.
    by_site: FxHashMap<SiteId, SampledWork>,
}

pub struct FasterFunctions {
    ranks: FxHashMap<WorldRank, RankWork>,
    by_site: FxHashMap<SiteId, SampledWork>,
    /// The share of the sampled time that is in the functions, or in what they call.
    pub share: f64,
}

impl FasterFunctions {
    /// Each function comes with how many times as fast it is. `Ok(Err(name))` says that no sample has that one.
    pub fn of<'a>(
        run: &Run,
        code: &CodeProfile,
        speed_ups: &'a [(String, f64)],
    ) -> Result<Result<Self, &'a str>, OpenError> {
        let is_named =
            |function: &str, name: &str| function == name || function.split('(').next() == Some(name);
        if let Some((name, _)) =
            speed_ups.iter().find(|(name, _)| !code.names.functions.iter().any(|it| is_named(&it.name, name)))
        {
            return Ok(Err(name));
        }
        let factor = |stack| {
            let on_stack =
                |name| code.names.lines(stack).any(|line| is_named(&code.names.function(line).name, name));
            speed_ups.iter().filter(|(name, _)| on_stack(name)).map(|(_, times)| 1.0 / times).product::<f64>()
        };
        let factors: FxHashMap<_, _> = code.stacks.keys().map(|&stack| (stack, factor(stack))).collect();
        let of_rank = |rank: &Rank| {
            Ok((rank.rank, RankWork::of(run, rank, |stack| factors.get(&stack).copied().unwrap_or(1.0))?))
        };
        let ranks: Vec<_> = run.ranks.par_iter().map(of_rank).collect::<Result<_, OpenError>>()?;
        let mut by_site = FxHashMap::<_, SampledWork>::default();
        for (&site, &work) in ranks.iter().flat_map(|(_, rank)| &rank.by_site) {
            by_site.insert(site, by_site.get(&site).map_or(work, |sum| sum.and(work)));
        }
        let samples = ranks.iter().flat_map(|(_, rank)| &rank.samples).map(|(_, work)| work);
        let (changed, all) = samples.fold((0.0, 0.0), |(changed, all), it| {
            (changed + f64::from(it.after != it.before) * it.before, all + it.before)
        });
        Ok(Ok(Self { ranks: ranks.into_iter().collect(), by_site, share: changed / all.max(1.0) }))
    }
}

impl RankWork {
    fn of(
        run: &Run,
        rank: &Rank,
        factor: impl Fn(Option<rankscope_format::StackId>) -> f64,
    ) -> Result<Self, OpenError> {
        let all = run.samples(rank)?;
        let of_callers = all.samples.iter().filter(|sample| all.threads[&sample.thread].mpi_thread.is_some());
        let samples = of_callers.map(|sample| {
            let before = (sample.time + sample.preempted).0 as f64;
            (sample.at, SampledWork { count: 1, before, after: before * factor(sample.stack) })
        });
        let mut work = Self { samples: samples.collect(), by_site: FxHashMap::default() };
        let (mut timeline, mut later) = (run.timeline(rank), &work.samples[..]);
        while let Some(event) = timeline.next_event()?.filter(|_| !later.is_empty()) {
            let count = later.iter().take_while(|&&(at, _)| at <= event.exit).count();
            let own = later.split_off(..count).unwrap_or_default();
            if (1..ENOUGH_IN_A_STRETCH).contains(&count) {
                let sum = work.by_site.entry(event.site).or_default();
                *sum = own.iter().fold(*sum, |sum, &(_, more)| sum.and(more));
            }
        }
        Ok(work)
    }
}

impl ComputeEdit for FasterFunctions {
    fn factor(&self, rank: WorldRank, site: SiteId, from: Nanos, to: Nanos) -> f64 {
        let Some(RankWork { samples, by_site }) = self.ranks.get(&rank) else { return 1.0 };
        let [first, end] = [from, to].map(|moment| samples.partition_point(|&(at, _)| at <= moment));
        if end - first >= ENOUGH_IN_A_STRETCH {
            return samples[first..end]
                .iter()
                .fold(SampledWork::default(), |sum, &(_, more)| sum.and(more))
                .factor();
        }
        let own = by_site.get(&site).filter(|work| work.count >= ENOUGH_AT_A_SITE);
        own.or(self.by_site.get(&site)).map_or(1.0, SampledWork::factor)
    }
}
