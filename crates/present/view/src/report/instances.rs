//! The places in the timeline that findings and rows lead to.
//!
//! The totals count every call, but a timeline may stop at its budget or be damaged. So the longest call that the
//! timelines hold need not be the longest that there was, and the totals tell whether it can be.

use std::cmp::Reverse;
use std::io;

use rankscope_analysis::Analysis;
use rankscope_analysis::findings::{Finding, WorstInstance};
use rankscope_format::SiteId;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::types::PageInstance;
use crate::tile::TiledTimeline;

/// Calls that the timelines lack are of another kind than those they hold if their mean is this many times as long.
const UNLIKE: f64 = 2.0;

/// A stretch of one thread's timeline.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ThreadInstance {
    pub rank: u32,
    pub thread: u32,
    pub from: i64,
    pub to: i64,
}

impl ThreadInstance {
    fn length(self) -> u64 {
        (self.to - self.from) as u64
    }

    /// `is_partial` says that a longer one may be missing from the timelines.
    pub fn for_page(self, is_partial: bool) -> PageInstance {
        let Self { rank, thread, from, to } = self;
        PageInstance { rank, thread, from, to, partial: is_partial }
    }
}

/// Some calls at one site, over all ranks.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct SiteCalls {
    count: u64,
    time: u64,
    longest: Option<ThreadInstance>,
}

impl SiteCalls {
    #[inline]
    pub fn add(&mut self, count: u64, time: u64, longest: Option<ThreadInstance>) {
        (self.count, self.time) = (self.count.saturating_add(count), self.time.saturating_add(time));
        let order = |call: ThreadInstance| (call.length(), Reverse((call.from, call.rank, call.thread)));
        if longest.map(order) > self.longest.map(order) {
            self.longest = longest;
        }
    }

    pub fn merge(&mut self, more: Self) {
        self.add(more.count, more.time, more.longest);
    }

    fn mean(&self) -> f64 {
        self.time as f64 / self.count.max(1) as f64
    }
}

/// One call path's calls.
#[derive(Clone, Copy, Default)]
struct PathCalls {
    /// Those that the timelines hold.
    held: SiteCalls,
    /// Those that only the totals count.
    lacking: SiteCalls,
}

impl PathCalls {
    fn may_lack_longer(&self, instance: ThreadInstance) -> bool {
        self.lacking.time > instance.length()
    }

    /// Whether what the timelines lack is so much slower that `instance` does not show what takes the time.
    fn lacks_the_worst(&self, instance: ThreadInstance) -> bool {
        let comparable = (UNLIKE * self.held.mean()).min(instance.length() as f64);
        self.may_lack_longer(instance) && self.lacking.mean() > comparable
    }
}

pub struct WorstInstances<'a> {
    analysis: &'a Analysis<'a>,
    timeline: &'a TiledTimeline,
    /// By sites as [`rankscope_analysis::CallPaths::merged`] gives them.
    paths: FxHashMap<SiteId, PathCalls>,
}

impl<'a> WorstInstances<'a> {
    /// `held` has the timelines' calls for each site, or nothing if there are no timelines.
    pub fn new(analysis: &'a Analysis<'a>, timeline: &'a TiledTimeline, held: &[SiteCalls]) -> Self {
        let mut paths = FxHashMap::<_, PathCalls>::default();
        for (calls, id) in held.iter().zip(0..) {
            let path = paths.entry(analysis.places.merged(SiteId(id))).or_default();
            path.held.merge(*calls);
        }
        for counted in analysis.profile.sites.iter().flat_map(|site| &site.paths) {
            let PathCalls { held, lacking } = paths.entry(counted.site).or_default();
            if counted.totals.count > held.count {
                let time = (counted.totals.time.0.max(0) as u64).saturating_sub(held.time);
                lacking.add(counted.totals.count - held.count, time, None);
            }
        }
        Self { analysis, timeline, paths }
    }

    fn path(&self, site: SiteId) -> PathCalls {
        self.paths.get(&self.analysis.places.merged(site)).copied().unwrap_or_default()
    }

    /// The longest call at some sites.
    pub fn longest_call(&self, sites: impl Iterator<Item = SiteId>) -> Option<PageInstance> {
        let paths: Vec<_> = sites.map(|site| self.path(site)).collect();
        let call = paths.iter().filter_map(|path| path.held.longest).max_by_key(|call| call.length())?;
        Some(call.for_page(paths.iter().any(|path| path.may_lack_longer(call))))
    }

    /// A wait that the analysis found to be the longest of its kind.
    pub fn longest_wait(&self, wait: WorstInstance) -> io::Result<Option<PageInstance>> {
        Ok(self.locate(wait)?.map(|(wait, path)| wait.for_page(path.may_lack_longer(wait))))
    }

    /// The analysis names a wait's rank and time. This adds its thread, and the calls at its site.
    fn locate(
        &self,
        WorstInstance { rank, at, length }: WorstInstance,
    ) -> io::Result<Option<(ThreadInstance, PathCalls)>> {
        let found = self.timeline.find_wait(rank.0, at.0, (at + length).0)?;
        Ok(found.map(|(thread, span)| {
            let wait = ThreadInstance { rank: rank.0, thread, from: at.0, to: (at + length).0 };
            (wait, if span.is_sum { PathCalls::default() } else { self.path(SiteId(span.details[0])) })
        }))
    }

    /// The longest wait that a finding caused, or else the longest of its calls, and whether a longer one may be
    /// missing. `None` if the finding is about calls that the timelines lack.
    pub fn worst(&self, finding: &Finding) -> io::Result<Option<(ThreadInstance, bool)>> {
        let wait = finding.worst.map(|wait| self.locate(wait)).transpose()?.flatten();
        let calls = finding.site.map(|site| self.path(site)).unwrap_or_default();
        let worst = wait.or(calls.held.longest.map(|call| (call, calls)));
        let worst = worst.filter(|(instance, path)| !path.lacks_the_worst(*instance));
        Ok(worst.map(|(instance, path)| (instance, path.may_lack_longer(instance))))
    }
}
